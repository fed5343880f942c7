#pragma once

#include "zerobind/cpp/call.hpp"

namespace zb {

struct Encoding {
  const char* format;
  const char* color_space = nullptr;  // YUV needs one
  bool full_range = false;
};

// A picture in someone else's memory, which is read afresh on each use.
class Frame {
 public:
  // Takes over a handle, such as one from zerobind/deepstream.h.
  explicit Frame(zb_frame* taken, std::optional<void*> stream = std::nullopt) : handle_(taken), stream_(stream) {}

  // One tensor for the whole frame, or one for each plane.
  static Frame from_tensors(List<std::reference_wrapper<const Tensor>> tensors, Encoding encoding) {
    std::vector<const zb_tensor*> handles;
    for (const Tensor& tensor : tensors) handles.push_back(tensor.handle());
    const zb_encoding given = in_c(encoding);
    zb_frame* made = detail::get<zb_frame*>(zb_frame_from_tensors, &given, handles.data(), handles.size());
    return Frame(made, tensors[0].get().stream());
  }

  // With one plane given for several, the others follow it with no gap.
  static Frame from_planes(List<zb_plane> planes, int64_t width, int64_t height, Encoding encoding,
                           Foreign memory = {}) {
    const zb_surface surface{sizeof surface,
                             in_c(encoding),
                             width,
                             height,
                             device(memory.device),
                             planes.data(),
                             planes.size(),
                             detail::share(std::move(memory.owner)),
                             memory.stream ? ZB_MEMORY_HAS_STREAM : 0U,
                             memory.stream.value_or(nullptr)};
    return Frame(detail::get<zb_frame*>(zb_frame_from_planes, &surface), memory.stream);
  }

  Frame crop(int64_t x, int64_t y, int64_t width, int64_t height) const {
    return Frame(detail::get<zb_frame*>(zb_frame_crop, handle(), x, y, width, height), stream_);
  }

  zb_frame* handle() const { return handle_.get(); }
  const zb_frame_info& info() const { return detail::alive(zb_frame_describe(handle())); }
  std::optional<void*> stream() const { return stream_; }
  bool is_read() const { return detail::get<int>(zb_frame_is_read, handle()) != 0; }
  void wait_until_read() const { check(zb_frame_wait_until_read(handle())); }

 private:
  static zb_encoding in_c(Encoding encoding) {
    return {encoding.format, encoding.color_space, encoding.full_range ? 1 : 0};
  }

  detail::Handle<zb_frame, zb_frame_release> handle_;
  std::optional<void*> stream_;
};

// As in zb_preprocess_options.
struct PreprocessOptions {
  const char* device = nullptr;
  const char* fit = nullptr;
  const char* channels = nullptr;
  const char* layout = nullptr;
  const char* type = nullptr;
  bool antialias = false;
  std::optional<double> scale = std::nullopt;
  std::vector<double> mean = {};
  std::vector<double> deviation = {};
  std::vector<double> fill = {};
};

struct BatchOptions {
  // [batch, 4] as x1, y1, x2, y2, within a single frame.
  const Tensor* regions = nullptr;
  const Tensor* buffer = nullptr;
  std::optional<void*> stream = std::nullopt;
};

// Crops, converts, resizes and normalises frames into a model's input, in one launch. Threads may share it.
class Preprocess {
 public:
  using Frames = List<std::reference_wrapper<const Frame>>;

  Preprocess(int64_t width, int64_t height, const PreprocessOptions& chosen = {}) {
    const zb_preprocess_options options{sizeof options,
                                        chosen.device,
                                        width,
                                        height,
                                        chosen.fit,
                                        chosen.channels,
                                        chosen.layout,
                                        chosen.type,
                                        chosen.antialias ? ZB_PREPROCESS_ANTIALIAS : 0U,
                                        chosen.scale ? &*chosen.scale : nullptr,
                                        chosen.mean.data(),
                                        chosen.mean.size(),
                                        chosen.deviation.data(),
                                        chosen.deviation.size(),
                                        chosen.fill.data(),
                                        chosen.fill.size()};
    handle_.reset(detail::get<zb_preprocess*>(zb_preprocess_open, &options));
  }

  Tensor run(Frames frames, const BatchOptions& options = {}) { return call(zb_preprocess_run, frames, {}, options); }

  // Maps boxes [..., 4] or points [..., 2] from the result's pixels to the frames'.
  Tensor to_source(const Tensor& coordinates, Frames frames, const BatchOptions& options = {}) {
    return call(zb_preprocess_to_source, frames, {{"coordinates", coordinates}}, options);
  }

 private:
  Tensor call(decltype(&zb_preprocess_run) function, Frames frames, std::vector<Named> inputs,
              const BatchOptions& options) {
    const zb_model_info& info = detail::alive(zb_preprocess_info(handle_.get()));
    if (options.regions != nullptr) inputs.emplace_back("regions", *options.regions);
    detail::Call call(info, inputs, options.stream);
    std::vector<const zb_frame*> handles;
    for (const Frame& frame : frames) {
      handles.push_back(frame.handle());
      call.note_stream(frame.stream());
    }
    call.request(size_t{0});
    if (options.buffer != nullptr) call.write_into({info.outputs[0].name, *options.buffer});
    return std::move(
        call.results([&](const zb_call* c) { return function(handle_.get(), handles.data(), handles.size(), c); })[0]);
  }

  detail::Handle<zb_preprocess, zb_preprocess_release> handle_;
};

}  // namespace zb
