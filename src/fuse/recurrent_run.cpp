#include "fuse/recurrent_run.hpp"

#include "device/kernel.hpp"
#include "fuse/gemm.hpp"

namespace zerobind::fuse {
namespace {

// Rows of a matrix, for each direction.
struct Rows {
  const void* data;
  std::int64_t count;
  std::int64_t pitch;
  std::int64_t direction_step;
};

template <class Element, class Real>
class Run {
 public:
  Run(const RecurrentLayer& layer, ort::OperatorCall& call, const View& x)
      : layer_(layer),
        call_(call),
        x_(x),
        steps_(x.shape[layer.is_batch_first ? 1 : 0]),
        rows_(x.shape[layer.is_batch_first ? 0 : 1]),
        directions_(layer.directions) {
    const Dims r_shape = call.input(*layer.inputs[RecurrentLayer::r]).shape;
    units_ = r_shape.size() == 3 ? r_shape[2] : 0;
    width_ = layer.cell.gates * units_;
    state_shape_ = layer.is_batch_first ? Dims{rows_, directions_, units_} : Dims{directions_, rows_, units_};
  }

  void run() {
    read_inputs();
    const Dims y_shape =
        layer_.is_batch_first ? Dims{rows_, steps_, directions_, units_} : Dims{steps_, directions_, rows_, units_};
    step_.y = output(RecurrentLayer::y, y_shape);
    Element* last_hidden = state_output(RecurrentLayer::last_hidden);
    if (layer_.cell.gates == Cell::kLstm) step_.next_memory = state_output(RecurrentLayer::last_cell);
    if (steps_ == 0 || state_shape_.product() == 0) return;
    describe_layout(y_shape);
    multiply_inputs();
    // Each step reads the hidden state that the one before wrote, so two buffers take turns.
    const std::array turns{last_hidden, steps_ > 1 ? scratch<Element>(state_shape_.product()) : nullptr};
    Real* products = step_.multiplies ? nullptr : scratch<Real>(directions_ * rows_ * width_);
    for (std::int64_t step = 0; step < steps_; ++step) {
      step_.step = static_cast<unsigned>(step);
      step_.next_hidden = turns[static_cast<std::size_t>(steps_ - 1 - step) % 2];
      take_step(products);
      step_.hidden = step_.next_hidden;
      step_.memory = step_.next_memory;
    }
  }

 private:
  using Step = RecurrentStep<Element, Real>;

  template <class Item>
  Item* scratch(std::int64_t count) {
    return reinterpret_cast<Item*>(call_.scratch(static_cast<std::size_t>(count) * sizeof(Item)));
  }

  template <class Item = Element>
  const Item* input(RecurrentLayer::Input which, const char* name, const Dims& shape) const {
    if (!layer_.inputs[which]) return nullptr;
    const View view = call_.input(*layer_.inputs[which]);
    const ElementType type = which == RecurrentLayer::lengths ? ElementType::int32 : x_.type;
    if (view.shape != shape || view.type != type) {
      fail(Fault::input, name, ": expected ", type, shape, ", got ", view.type, view.shape);
    }
    return reinterpret_cast<const Item*>(view.data);
  }

  Element* output(RecurrentLayer::Output which, const Dims& shape) {
    const auto port = layer_.outputs[which];
    return port ? reinterpret_cast<Element*>(call_.output(*port, shape).data) : nullptr;
  }

  Element* state_output(RecurrentLayer::Output which) {
    Element* state = layer_.outputs[which] ? output(which, state_shape_) : scratch<Element>(state_shape_.product());
    const std::size_t bytes = static_cast<std::size_t>(state_shape_.product()) * sizeof(Element);
    if (steps_ == 0) call_.device().fill(reinterpret_cast<std::byte*>(state), bytes, 0, call_.stream());
    return state;
  }

  void read_inputs() {
    step_.x = reinterpret_cast<const Element*>(x_.data);
    step_.w = input(RecurrentLayer::w, "W", {directions_, width_, x_.shape[2]});
    step_.r = input(RecurrentLayer::r, "R", {directions_, width_, units_});
    step_.bias = input(RecurrentLayer::bias, "B", {directions_, 2 * width_});
    step_.peepholes = input(RecurrentLayer::peepholes, "P", {directions_, 3 * units_});
    step_.hidden = input(RecurrentLayer::first_hidden, "initial_h", state_shape_);
    step_.memory = input(RecurrentLayer::first_cell, "initial_c", state_shape_);
    const int* first_length = input<int>(RecurrentLayer::lengths, "sequence_lens", {rows_});
    const std::span lengths(first_length, first_length != nullptr ? static_cast<std::size_t>(rows_) : 0);
    for (const int length : lengths) {
      if (length < 0 || length > steps_) fail(Fault::input, "sequence_lens: expected 0 to ", steps_, ", got ", length);
    }
    if (std::ranges::all_of(lengths, [&](int length) { return length == steps_; })) return;
    std::byte* on_device = call_.scratch(lengths.size_bytes());
    call_.upload({on_device, std::as_bytes(lengths).data(), lengths.size_bytes()});
    step_.lengths = reinterpret_cast<const int*>(on_device);
  }

  void describe_layout(const Dims& y_shape) {
    // About what the GPU's cache delivers in the time that a call of cuBLAS adds.
    constexpr std::int64_t kMostWeightsRead = std::int64_t{4} << 20U;
    step_.cell = layer_.cell;
    step_.multiplies = directions_ * rows_ * width_ * units_ <= kMostWeightsRead;
    step_.extent =
        step_.multiplies ? make_extent(kWarp, units_, rows_ * directions_) : make_extent(units_, rows_, directions_);
    const Extent sizes = make_extent(steps_, units_, x_.shape[2]);
    step_.steps = sizes.x;
    step_.units = sizes.y;
    step_.features = sizes.z;
    step_.directions = static_cast<unsigned>(directions_);
    const Dims y = View::dense(nullptr, kHost, x_.type, y_shape).strides;
    if (layer_.is_batch_first) {
      step_.x_rows = {1, 0, steps_};
      step_.states = {0, units_, directions_ * units_};
      step_.y_strides = {y[1], y[2], y[0]};
    } else {
      step_.x_rows = {rows_, 0, 1};
      step_.states = {0, rows_ * units_, units_};
      step_.y_strides = {y[0], y[1], y[2]};
    }
    if (layer_.cell.gates == Cell::kGru && !layer_.cell.is_linear_before_reset) {
      step_.reset_hidden = scratch<Element>(state_shape_.product());
    }
  }

  // The inputs of all steps are known, so they take one product.
  void multiply_inputs() {
    const std::int64_t features = x_.shape[2];
    if (step_.multiplies && steps_ == 1 && features <= 2 * units_) return;
    const std::int64_t all = directions_ * width_;
    Real* products = scratch<Real>(steps_ * rows_ * all);
    multiply({step_.w, all, features, 0}, {step_.x, steps_ * rows_, features, 0}, products, all, 1);
    step_.from_x = products;
  }

  void take_step(Real* products) {
    const bool resets_first = step_.reset_hidden != nullptr;
    const auto multiply_gates = [&](const Element* state, std::int64_t first, std::int64_t count) {
      if (step_.multiplies || step_.hidden == nullptr) return;
      multiply({step_.r + first * units_ * units_, count * units_, units_, width_ * units_},
               {state, rows_, step_.states.row, step_.states.direction}, products + first * units_, width_,
               directions_);
      step_.from_hidden = products;
    };
    multiply_gates(step_.hidden, 0, resets_first ? 2 : layer_.cell.gates);
    if (resets_first) {
      step_.only_resets = true;
      run_on_gpu(call_.device(), call_.stream(), step_);
      step_.only_resets = false;
      multiply_gates(step_.reset_hidden, 2, 1);
    }
    run_on_gpu(call_.device(), call_.stream(), step_);
  }

  // Each of the vectors times the transpose of the weights.
  void multiply(Rows weights, Rows vectors, Real* products, std::int64_t pitch, std::int64_t directions) const {
    // With fewer vectors, the lower precision saves no time.
    const bool allows_tf32 = layer_.allows_tf32 && vectors.count >= 16;
    const Gemm gemm{x_.type,
                    x_.type == ElementType::float64 ? x_.type : ElementType::float32,
                    allows_tf32,
                    directions,
                    vectors.count,
                    weights.count,
                    weights.pitch,
                    {vectors.pitch, vectors.direction_step},
                    {weights.pitch, weights.direction_step, true},
                    {pitch, vectors.count * pitch}};
    gemm.run(call_.cublas_handle(), vectors.data, weights.data, products);
  }

  const RecurrentLayer& layer_;
  ort::OperatorCall& call_;
  const View& x_;
  std::int64_t steps_;
  std::int64_t rows_;
  std::int64_t directions_;
  std::int64_t units_;
  std::int64_t width_;  // of all gates
  Dims state_shape_;
  Step step_{};
};

}  // namespace

void run_recurrent(const RecurrentLayer& layer, ort::OperatorCall& call) {
  const View x = call.input(*layer.inputs[RecurrentLayer::x]);
  if (x.shape.size() != 3) fail(Fault::input, "X: expected 3 axes, got shape ", x.shape);
  switch (x.type) {
    case ElementType::float16:
      return Run<Half, float>(layer, call, x).run();
    case ElementType::bfloat16:
      return Run<BFloat16, float>(layer, call, x).run();
    case ElementType::float32:
      return Run<float, float>(layer, call, x).run();
    case ElementType::float64:
      return Run<double, double>(layer, call, x).run();
    default:
      fail(Fault::input, "X: expected a floating-point type, got ", x.type);
  }
}

}  // namespace zerobind::fuse
