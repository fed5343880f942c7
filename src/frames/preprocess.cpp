#include "frames/preprocess.hpp"

#include <bit>
#include <cmath>
#include <utility>
#include <variant>

#include "base/names.hpp"
#include "device/kernel.hpp"

namespace zerobind::frames {
namespace {

constexpr auto kFits =
    std::to_array<Named<Fit>>({{"stretch", Fit::stretch}, {"letterbox", Fit::letterbox}, {"cover", Fit::cover}});
constexpr auto kChannels = std::to_array<Named<Channels>>(
    {{"rgb", Channels::rgb}, {"bgr", Channels::bgr}, {"grey", Channels::grey}, {"gray", Channels::grey}});
constexpr auto kIsChannelsLast = std::to_array<Named<bool>>({{"nchw", false}, {"nhwc", true}});

std::size_t count_of(Channels channels) { return channels == Channels::grey ? 1 : 3; }

std::variant<std::false_type, std::true_type> as_constant(bool value) {
  if (value) return std::true_type();
  return std::false_type();
}

Target make_target(const PreprocessOptions& options) {
  check_size(options.width, options.height);
  return {static_cast<int>(options.width), static_cast<int>(options.height),
          find_named(kFits, options.fit, "fit").value};
}

Finish make_finish(const PreprocessOptions& options, Channels channels) {
  using enum ElementType;
  if (options.type != float32 && options.type != float16 && options.type != bfloat16 && options.type != uint8) {
    fail(Fault::input, "dtype: expected float32, float16, bfloat16 or uint8, got ", options.type);
  }
  Finish finish{};
  const std::size_t count = count_of(channels);
  const double scale = options.scale.value_or(options.type == uint8 ? 1 : 1.0 / 255);
  for (std::size_t channel = 0; channel < count; ++channel) {
    const auto pick = [&](std::span<const double> values, const char* name, double otherwise) {
      if (values.size() > 1 && values.size() != count)
        fail(Fault::input, name, ": expected 1 or ", count, " values, got ", values.size());
      return values.empty() ? otherwise : values[(channels == Channels::bgr ? 2 - channel : channel) % values.size()];
    };
    const double deviation = pick(options.deviation, "std", 1);
    finish.fill[channel] = static_cast<float>(pick(options.fill, "fill", 114));
    finish.gain[channel] = static_cast<float>(scale / deviation);
    finish.bias[channel] = static_cast<float>(-pick(options.mean, "mean", 0) / deviation);
    if (!std::isfinite(finish.fill[channel] + finish.gain[channel] + finish.bias[channel])) {
      fail(Fault::input, "scale, mean, std and fill must be finite, and std must not be 0");
    }
  }
  return finish;
}

model::Interface make_interface(Target target, Channels channels, bool is_channels_last, ElementType type) {
  const auto count = static_cast<std::int64_t>(count_of(channels));
  const Dims shape =
      is_channels_last ? Dims{-1, target.height, target.width, count} : Dims{-1, count, target.height, target.width};
  return {{{"regions", ElementType::float32, Dims{-1, 4}, {"batch", ""}, true},
           {"coordinates", ElementType::float64, std::nullopt, {}, true}},
          {{"images", type, shape, {"batch", "", "", ""}}},
          {}};
}

const Tensor* find_input(const Call& call, std::size_t index) {
  const auto found = std::ranges::find(call.inputs, index, &Input::index);
  return found == call.inputs.end() ? nullptr : &found->tensor;
}

Numbers numbers_in(const View& dense) {
  const DLDataType type = traits(dense.type).dlpack;
  if (type.code > kDLFloat && type.code != kDLBfloat) fail(Fault::input, "expected real numbers, got ", dense.type);
  return {dense.data, static_cast<Numbers::Kind>(type.code), type.bits};
}

Numbers bring_numbers(Operation& operation, const Tensor& tensor) {
  const View& view = tensor.view;
  const DeviceId here = operation.device().id();
  check_device(view, here);
  tensor.check();
  operation.reads(tensor);
  const bool is_usable = view.device == here && view.is_dense() && view.is_aligned(size_of(view.type));
  return numbers_in(is_usable ? view : operation.copy_to(here, view));
}

void check_regions(Operation& operation, const View& regions, const Placement& frame) {
  const Numbers edges = numbers_in(operation.copy_to(kHost, regions));
  for (Size at = 0; at < static_cast<Size>(regions.shape.product()); at += 4) {
    std::array<float, 4> box{};
    for (Size i = 0; i < 4; ++i) box[i] = std::rint(edges.at<float>(at + i));
    const auto fits = [](float first, float last, const Span& span) {
      return 0 <= first && first < last && last <= static_cast<float>(span.size);
    };
    if (fits(box[0], box[2], frame.x) && fits(box[1], box[3], frame.y)) continue;
    fail(Fault::input, "box ", at / 4, ", [", join(box), "] as x1, y1, x2, y2, is empty or outside the frame of ",
         frame.x.size, " x ", frame.y.size);
  }
}

// Lets `write` fill the call's one output, through other memory where it cannot do so in place.
template <class Write>
void produce(Operation& operation, const Call& call, const std::vector<model::TensorSpec>& specs, const Dims& shape,
             bool needs_dense, std::span<const ByteRange> being_read, Write write) {
  if (call.outputs.size() != 1) fail(Fault::input, "expected one output, got ", call.outputs.size());
  const DeviceId here = operation.device().id();
  check_outputs(call, specs, here);
  if (const auto& buffer = call.outputs[0].buffer) operation.writes(*buffer);
  place_results(operation, call, specs, {&shape, 1});
  const View& result = call.outputs[0].result.view;
  const ByteRange range = result.range();
  if (result.device == here && result.is_aligned(size_of(result.type)) && (!needs_dense || result.is_dense()) &&
      std::ranges::none_of(being_read, [&](ByteRange read) { return read.intersects(range); })) {
    return write(result);
  }
  const View between = operation.temporary(here, result.type, shape);
  write(between);
  operation.copy(result, between);
}

// Only the caller's own buffer could overlap anything.
std::vector<ByteRange> ranges_read(Preprocess::Frames frames, const Call& call) {
  std::vector<ByteRange> ranges;
  if (call.outputs.empty() || !call.outputs[0].buffer) return ranges;
  for (const Input& input : call.inputs) ranges.push_back(input.tensor.view.range());
  for (const Frame* frame : frames) {
    for (const Tensor& array : frame->arrays()) ranges.push_back(array.view.range());
  }
  return ranges;
}

}  // namespace

Preprocess::Preprocess(const PreprocessOptions& options)
    : target_(make_target(options)),
      channels_(find_named(kChannels, options.channels, "channels").value),
      finish_(make_finish(options, channels_)),
      is_channels_last_(find_named(kIsChannelsLast, options.layout, "layout").value),
      antialias_(options.antialias),
      interface_(make_interface(target_, channels_, is_channels_last_, options.type)),
      device_(Device::get(options.device)) {}

std::int64_t Preprocess::describe_batch(Operation& operation, Frames frames, const Call& call, bool reads_pixels,
                                        Batch& batch) const {
  const Tensor* regions = find_input(call, kRegions);
  const model::TensorSpec& spec = interface_.inputs[kRegions];
  if (regions != nullptr && !spec.admits(regions->view.shape) && regions->view.shape != Dims{0}) {
    fail(Fault::input, "input 'regions': expected shape [batch, 4], got ", regions->view.shape);
  }
  if (regions != nullptr && frames.size() != 1) fail(Fault::input, "regions need one frame, got ", frames.size());
  const std::int64_t count = regions != nullptr ? regions->view.shape[0] : std::ssize(frames);
  if (count > kMaxBatch) fail(Fault::input, "a batch of ", count, " is past the limit of ", kMaxBatch);

  batch.target = target_;
  if (regions != nullptr) {
    about("input", spec, [&] {
      batch.regions = bring_numbers(operation, *regions);
      if (regions->view.device.is_host()) check_regions(operation, regions->view, frames[0]->extent());
    });
  }
  std::vector<Source> table(frames.size() > Batch::kCarried ? frames.size() : 0);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    Source& source = table.empty() ? batch.carried[i] : table[i];
    if (reads_pixels) source = frames[i]->read(operation);
    source.placement = frames[i]->extent();
    source.placement.fit_into(target_);
  }
  if (table.empty()) return count;
  const View bytes = View::dense(table.data(), kHost, ElementType::uint8, {count * std::int64_t{sizeof(Source)}});
  batch.table = reinterpret_cast<const Source*>(operation.copy_to(device_.id(), bytes).data);
  return count;
}

template <class Element>
void Preprocess::sample(Operation& operation, const Batch& batch, const View& to) const {
  const Dims& s = to.strides;
  Strides strides = is_channels_last_ ? Strides{s[0], s[3], s[1], s[2]} : Strides{s[0], s[1], s[2], s[3]};
  auto* red = reinterpret_cast<Element*>(to.data);
  if (channels_ == Channels::bgr) red += 2 * std::exchange(strides.channel, -strides.channel);
  // Each thread finds its picture once, so it takes as many rows as still leave enough threads for a GPU.
  const auto pixels = static_cast<std::size_t>(to.shape[0] * target_.width * target_.height);
  const auto rows = static_cast<int>(antialias_ ? std::clamp<std::size_t>(std::bit_floor(pixels / 200'000), 1, 8)
                                                : std::clamp<std::size_t>(std::bit_floor(pixels / 400'000), 4, 32));
  const Extent extent = make_extent(target_.width, (target_.height + rows - 1) / rows, to.shape[0]);
  const auto start = [&]<bool kAntialias, bool kGrey>(std::bool_constant<kAntialias>, std::bool_constant<kGrey>) {
    run_kernel(device_, operation.stream(),
               Sample<Element, kAntialias, kGrey>{extent, rows, red, strides, finish_, batch});
  };
  std::visit(start, as_constant(antialias_), as_constant(channels_ == Channels::grey));
}

void Preprocess::run(Operation& operation, Frames frames, const Call& call) const {
  Batch batch{};
  Dims shape = *interface_.outputs[0].shape;
  shape[0] = describe_batch(operation, frames, call, true, batch);
  produce(operation, call, interface_.outputs, shape, false, ranges_read(frames, call), [&](const View& to) {
    switch (to.type) {
      case ElementType::float16:
        return sample<Half>(operation, batch, to);
      case ElementType::bfloat16:
        return sample<BFloat16>(operation, batch, to);
      case ElementType::uint8:
        return sample<unsigned char>(operation, batch, to);
      default:
        return sample<float>(operation, batch, to);
    }
  });
}

void Preprocess::to_source(Operation& operation, Frames frames, const Call& call) const {
  const Tensor* coordinates = find_input(call, kCoordinates);
  if (coordinates == nullptr) fail(Fault::input, "missing input 'coordinates'");
  Batch batch{};
  const std::int64_t count = describe_batch(operation, frames, call, false, batch);
  const Dims& shape = coordinates->view.shape;
  const Numbers from = about("input", interface_.inputs[kCoordinates], [&] {
    const std::int64_t last = shape.size() > 0 ? shape[shape.size() - 1] : -1;
    if (last != 0 && last != 2 && last != 4)
      fail(Fault::input, "expected points [..., 2] or boxes [..., 4], got shape ", shape);
    if (count != 1 && (shape[0] != count || (shape.size() < 2 && count > 0))) {
      fail(Fault::input, "expected a first axis of ", count, ", one for each picture, got shape ", shape);
    }
    return bring_numbers(operation, *coordinates);
  });
  const bool is_double = coordinates->view.type == ElementType::float64;
  const model::TensorSpec spec{
      "coordinates", is_double ? ElementType::float64 : ElementType::float32, std::nullopt, {}};
  const Extent extent = make_extent(count > 0 ? shape.product() / count : 0, count);
  produce(operation, call, {spec}, shape, true, ranges_read({}, call), [&](const View& to) {
    const auto map = [&]<class Element>(Element* data) {
      run_kernel(device_, operation.stream(), MapToSource<Element>{extent, from, data, batch});
    };
    is_double ? map(reinterpret_cast<double*>(to.data)) : map(reinterpret_cast<float*>(to.data));
  });
}

}  // namespace zerobind::frames
