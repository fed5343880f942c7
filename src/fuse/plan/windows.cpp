#include "fuse/plan/windows.hpp"

#include "device/kernel.hpp"
#include "fuse/plan/products.hpp"

namespace zerobind::fuse {
namespace {

Dims output_shape(const Dims& input, std::int64_t channels, const Window::Pair& size, const Window& window) {
  if (input.size() != 4) fail(Fault::input, "expected 4 axes, got shape ", input);
  Dims shape{input[0], channels};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const std::int64_t room = input[2 + axis] + 2 * window.pads[axis] - window.dilations[axis] * (size[axis] - 1) - 1;
    if (room < 0) fail(Fault::input, "shape ", input, " is smaller than the window");
    shape.push_back(room / window.strides[axis] + 1);
  }
  return shape;
}

class DeferredConvolution final : public Deferred {
 public:
  DeferredConvolution(const Convolution& convolution, Array input, Array weights, const std::shared_ptr<Buffer>& result)
      : convolution_(convolution), input_(std::move(input)), weights_(std::move(weights)), result_(result) {}

  void schedule_alone(Builder& builder) const override {
    if (!schedule(builder, convolution_, {}, {}, {result_.lock(), 0})) {
      fail(Fault::input, "cuDNN has no kernel for input ", convolution_.input, " and weights ", convolution_.weights);
    }
  }

  // cuDNN has kernels for relu(convolution + bias + residual), with or without the residual and the relu.
  bool schedule_with(Builder& builder, const Value& value, const Array& result, const Array& to) const override {
    const Dims dense = strides_in_order(convolution_.output, channels_last());
    const auto is_dense = [&](const Array& array) {
      return array.offset == 0 && array.strides == dense && array.type == convolution_.type;
    };
    if (value.shape != convolution_.output || !is_dense(result) || !is_dense(to) ||
        convolution_.weights[1] != convolution_.input[1])
      return false;
    Convolution fused = convolution_;
    const Term* root = &value.terms.back();
    const auto operand = [&](const Term& term, std::size_t which) {
      return &value.terms[static_cast<std::size_t>(term.operands[which])];
    };
    const auto array_of = [&](const Term& term) { return &value.arrays[static_cast<std::size_t>(term.array)]; };
    if (root->function == Function::larger && operand(*root, 1)->function == Function::load) {
      const Array& floor = *array_of(*operand(*root, 1));
      fused.has_relu =
          floor.is_on_host() && std::ranges::all_of(floor.strides, std::logical_not()) && first_number(floor) == 0;
      if (fused.has_relu) root = operand(*root, 0);
    }
    const Array* bias = nullptr;
    const Array* residual = nullptr;
    int convolutions = 0;
    for (std::vector addends{root}; !addends.empty();) {
      const Term& term = *addends.back();
      addends.pop_back();
      if (term.function == Function::add) {
        addends.insert(addends.end(), {operand(term, 0), operand(term, 1)});
        continue;
      }
      if (term.function != Function::load) return false;
      const Array* array = array_of(term);
      if (*array == result) {
        ++convolutions;
      } else if (bias == nullptr && array->offset == 0 && array->type == fused.type &&
                 array->strides == Dims{0, 1, 0, 0}) {
        bias = array;
      } else if (residual == nullptr && is_dense(*array)) {
        residual = array;
      } else {
        return false;
      }
    }
    if (convolutions != 1 || bias == nullptr) return false;
    fused.has_bias = true;
    fused.has_residual = residual != nullptr;
    builder.schedule_deferred(value, result.buffer.get());
    return schedule(builder, fused, Address::of(*bias), residual != nullptr ? Address::of(*residual) : Address{},
                    Address::of(to));
  }

 private:
  bool schedule(Builder& builder, const Convolution& convolution, const Address& bias, const Address& residual,
                const Address& to) const {
    auto plan = builder.abilities().plan_convolution(convolution);
    if (!plan) return false;
    const auto workspace = std::make_shared<Buffer>(Buffer::Kind::scratch, plan->workspace_bytes);
    Schedule::Buffers reads{input_.buffer, weights_.buffer, bias.buffer, residual.buffer};
    std::erase(reads, nullptr);
    builder.schedule().add(
        ConvolutionStep{std::move(plan),
                        {Address::of(input_), Address::of(weights_), to, bias, residual, {workspace, 0}}},
        reads, {to.buffer, workspace});
    return true;
  }

  Convolution convolution_;
  Array input_;
  Array weights_;
  std::weak_ptr<Buffer> result_;
};

// A pooling, or a convolution of each channel by itself.
class DeferredSliding final : public Deferred {
 public:
  DeferredSliding(Summary summary, const Window::Pair& size, const Window& window, Value input,
                  std::optional<Array> weights, const Value& result)
      : summary_(summary),
        size_(size),
        window_(window),
        input_(std::move(input)),
        weights_(std::move(weights)),
        shape_(result.shape),
        result_(result.arrays[0].buffer) {}

  void schedule_alone(Builder& builder) const override {
    const Array all{result_.lock(), input_.type(), 0, strides_in_order(shape_, channels_last())};
    schedule_with(builder, Value::of(all, shape_), all, all);
  }

  bool schedule_with(Builder& builder, const Value& value, const Array& result, const Array& to) const override {
    if (value.shape != shape_ || result.offset != 0 || result.strides != strides_in_order(shape_, channels_last()) ||
        to.strides[1] > 1)
      return false;
    builder.schedule_deferred(value, result.buffer.get());
    const Array& input = input_.arrays[0];
    const auto element = static_cast<std::int64_t>(size_of(input.type));
    const auto planes = [&](const Array& array, std::size_t channels) {
      return SlidingShape::Planes{nullptr, array.strides[channels] * element, array.strides[2] * element,
                                  array.strides[3] * element};
    };
    const std::int64_t threads = shape_.product() / shape_[1] * ((shape_[1] + kPack - 1) / kPack);
    const bool is_aligned = has_aligned_packs(input, 1) && (!weights_ || has_aligned_packs(*weights_, 0));
    TaskWriter writer(SlidingShape{(make_extent(threads).x + kThreads - 1) / kThreads, is_aligned ? 1 : 0, axis(0),
                                   axis(1), input.strides[0] * element, planes(input, 1),
                                   planes(weights_.value_or(input), 0)});
    writer.read(offsetof(SlidingShape, input), input);
    if (weights_) writer.read(offsetof(SlidingShape, weights), *weights_);
    Loop loop(value, to);
    loop.reorder(channels_last());
    loop.merge_axes(3);
    const std::string epilogue = writer.add(std::move(loop), 1, result.buffer.get());
    writer.finish(builder.schedule(), "sliding.cuh",
                  spell("Sliding<", stored_name(input.type), ", ", static_cast<int>(summary_), ", ", size_[0], ", ",
                        size_[1], ", ", epilogue, ">"),
                  false);
    return true;
  }

 private:
  SlidingShape::Axis axis(std::size_t which) const {
    const auto narrow = [](std::int64_t number) { return static_cast<int>(make_extent(number).x); };
    return {narrow(input_.shape[2 + which]), narrow(window_.strides[which]), narrow(window_.pads[which]),
            narrow(window_.dilations[which]), make_extent(shape_[2 + which]).x};
  }

  Summary summary_;
  Window::Pair size_;
  Window window_;
  Value input_;
  std::optional<Array> weights_;
  Dims shape_;
  std::weak_ptr<Buffer> result_;
};

Value slide(Builder& builder, Value& input, std::optional<Array> weights, Summary summary, const Window::Pair& size,
            const Window& window) {
  const Dims shape = output_shape(input.shape, input.rank() > 1 ? input.shape[1] : 0, size, window);
  if (input.shape.product() == 0) return broadcast(host_number(input.type(), 0), shape);
  builder.store(input, channels_last());
  Value result = builder.allocate(input.type(), shape, channels_last());
  result.arrays[0].buffer->deferred =
      std::make_shared<DeferredSliding>(summary, size, window, input, std::move(weights), result);
  return result;
}

}  // namespace

Value convolve(Builder& builder, Value& input, Value& weights, std::int64_t groups, const Window& window) {
  const Dims& filter = weights.shape;
  if (input.rank() != 4 || filter.size() != 4 || input.shape[1] != filter[1] * groups || filter[0] % groups != 0) {
    fail(Fault::input, "shape ", input.shape, " does not suit weights of ", filter, " in ", groups, " group(s)");
  }
  if (filter[0] == groups && filter[1] == 1 && filter[2] * filter[3] <= kLargestSlidingWindow) {
    builder.store(weights);
    return slide(builder, input, weights.arrays[0], Summary::weighted, {filter[2], filter[3]}, window);
  }
  const Dims shape = output_shape(input.shape, filter[0], {filter[2], filter[3]}, window);
  if (shape.product() == 0 || input.shape.product() == 0) return broadcast(host_number(input.type(), 0), shape);
  builder.store(input, channels_last());
  builder.store(weights, channels_last());
  Value result = builder.allocate(input.type(), shape, channels_last());
  const auto& buffer = result.arrays[0].buffer;
  buffer->deferred = std::make_shared<DeferredConvolution>(
      Convolution{input.type(), input.shape, weights.shape, shape, window}, input.arrays[0], weights.arrays[0], buffer);
  return result;
}

Value pool(Builder& builder, Value& input, Summary summary, const Window::Pair& size, const Window& window) {
  return slide(builder, input, std::nullopt, summary, size, window);
}

Value spread_pixels(Builder& builder, Value& input, Value& weights) {
  if (input.rank() != 4 || weights.rank() != 4)
    fail(Fault::input, "expected 4 axes, got shapes ", input.shape, " and ", weights.shape);
  builder.store_unless_simple(input);
  builder.store_unless_simple(weights);
  Value pixels = transposed(input, channels_last());
  Value filters = transposed(weights, channels_last());
  const Dims patch = part_of(filters.shape, 1, 4);
  Value matrix = builder.reshape(filters, {filters.shape[0], patch.product()});
  Value patches = multiply_matrices(builder, pixels, matrix);
  builder.store(patches);
  const Dims& from = pixels.shape;
  Value lines = transposed(builder.reshape(patches, with(without_last(from, 1), patch)), {0, 1, 3, 2, 4, 5});
  return transposed(builder.reshape(lines, {from[0], from[1] * patch[0], from[2] * patch[1], patch[2]}), {0, 3, 1, 2});
}

}  // namespace zerobind::fuse
