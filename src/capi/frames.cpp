#include "capi/calls.hpp"
#include "frames/deepstream.hpp"
#include "frames/preprocess.hpp"

using namespace zerobind;
using namespace zerobind::capi;

struct zb_frame {
  frames::Frame frame;
  zb_frame_info info{sizeof info, frame.extent().x.size, frame.extent().y.size, frame.format(),
                     frame.arrays()[0].view.device.dlpack()};
};

struct zb_preprocess {
  explicit zb_preprocess(const frames::PreprocessOptions& options) : preprocess(options) {}

  frames::Preprocess preprocess;
  ModelInfo info{preprocess.interface(), preprocess.device().id()};
};

namespace {

frames::Encoding read_encoding(const zb_encoding& encoding) {
  return {&required(encoding.format, "format"), encoding.color_space != nullptr ? encoding.color_space : "",
          encoding.is_full_range != 0};
}

zb_encoding encoding_of(const frames::DeepStreamFormat& known) {
  return {known.format, known.color_space, known.is_full_range ? 1 : 0};
}

template <class Body>
void for_each_storage(const zb_frame* frame, Body&& body) {
  for (const Tensor& array : required(frame, "frame").frame.arrays()) {
    const DeviceScope scope(array.storage->device());
    body(*array.storage);
  }
}

template <auto kMethod>
zb_status call_preprocess(zb_preprocess* preprocess, const zb_frame* const* given, size_t count, const zb_call* call) {
  return guarded([&] {
    frames::Preprocess& core = required(preprocess, "preprocess").preprocess;
    perform(core, call, [&](Operation& operation, const Call& converted) {
      std::vector<const frames::Frame*> all;
      all.reserve(count);
      for (const zb_frame* frame : items(given, count, "frames")) all.push_back(&required(frame, "a frame").frame);
      (core.*kMethod)(operation, all, converted);
    });
  });
}

}  // namespace

zb_status zb_frame_from_tensors(const zb_encoding* encoding, const zb_tensor* const* tensors, size_t count,
                                zb_frame** frame) {
  return guarded([&] {
    zb_frame*& result = required(frame, "frame");
    std::vector<Tensor> arrays;
    for (const zb_tensor* tensor : items(tensors, count, "tensors"))
      arrays.push_back(required(tensor, "a tensor").tensor);
    result = new zb_frame{{read_encoding(required(encoding, "encoding")), std::move(arrays)}};
  });
}

zb_status zb_frame_from_planes(const zb_surface* surface, zb_frame** frame) {
  return guarded([&] {
    const zb_surface given = read_sized(surface, "surface");
    Owner owner = adopt(given.owner);
    zb_frame*& result = required(frame, "frame");
    std::vector<frames::RawPlane> planes;
    for (const zb_plane& plane : items(given.planes, given.plane_count, "planes"))
      planes.push_back({plane.data, plane.pitch});
    const frames::Encoding encoding = read_encoding(given.encoding);
    const auto home = (given.flags & ZB_MEMORY_HAS_STREAM) != 0 ? std::optional(given.stream) : std::nullopt;
    const auto storage =
        std::make_shared<Storage>(Device::get(device_from_dlpack(given.device)), std::move(owner), home);
    result = new zb_frame{frames::Frame::from_planes(encoding, given.width, given.height, planes, storage)};
  });
}

zb_status zb_deepstream_encoding(int32_t color_format, zb_encoding* encoding) {
  return guarded([&] { required(encoding, "encoding") = encoding_of(frames::find_deepstream_format(color_format)); });
}

zb_status zb_frame_from_deepstream(const zb_deepstream_picture* picture, zb_frame** frame) {
  return guarded([&] {
    const zb_deepstream_picture given = read_sized(picture, "picture");
    Owner owner = adopt(given.owner);
    zb_frame*& result = required(frame, "frame");
    if (given.index >= given.filled)
      fail(Fault::input, "there is no picture ", given.index, ": the surface holds ", given.filled);
    const DeviceId device = frames::deepstream_device(given.memory_type, given.layout, given.gpu);
    const frames::Encoding encoding = read_encoding(encoding_of(frames::find_deepstream_format(given.color_format)));
    if (given.plane_count != encoding.format->planes) {
      fail(Fault::input, "format ", encoding.format->name, " has ", encoding.format->planes, " plane(s), got ",
           given.plane_count);
    }
    std::vector<frames::RawPlane> planes(given.plane_count);
    for (std::size_t i = 0; i < planes.size(); ++i) {
      planes[i] = {&required(static_cast<std::byte*>(given.data), "dataPtr") + (&required(given.offsets, "offsets"))[i],
                   (&required(given.pitches, "pitches"))[i]};
    }
    const auto storage = std::make_shared<Storage>(Device::get(device), std::move(owner), given.stream);
    result = new zb_frame{frames::Frame::from_planes(encoding, given.width, given.height, planes, storage)};
  });
}

zb_status zb_frame_crop(const zb_frame* frame, int64_t x, int64_t y, int64_t width, int64_t height, zb_frame** crop) {
  return guarded([&] {
    zb_frame*& result = required(crop, "crop");
    result = new zb_frame{required(frame, "frame").frame.crop(x, y, width, height)};
  });
}

void zb_frame_release(zb_frame* frame) { delete frame; }

const zb_frame_info* zb_frame_describe(const zb_frame* frame) { return frame != nullptr ? &frame->info : nullptr; }

zb_status zb_frame_is_read(const zb_frame* frame, int* is_read) {
  return guarded([&] {
    bool all = true;
    for_each_storage(frame, [&](Storage& storage) { all = all && storage.is_idle(); });
    required(is_read, "is_read") = all ? 1 : 0;
  });
}

zb_status zb_frame_wait_until_read(const zb_frame* frame) {
  return guarded([&] { for_each_storage(frame, [](Storage& storage) { storage.wait_until_idle(); }); });
}

zb_status zb_preprocess_open(const zb_preprocess_options* options, zb_preprocess** preprocess) {
  return guarded([&] {
    const zb_preprocess_options given = read_sized(options, "options");
    zb_preprocess*& result = required(preprocess, "preprocess");
    frames::PreprocessOptions chosen;
    chosen.width = given.width;
    chosen.height = given.height;
    if (given.device != nullptr) chosen.device = device_from_name(given.device);
    if (given.fit != nullptr) chosen.fit = given.fit;
    if (given.channels != nullptr) chosen.channels = given.channels;
    if (given.layout != nullptr) chosen.layout = given.layout;
    if (given.type != nullptr) chosen.type = element_type_from_name(given.type);
    chosen.antialias = (given.flags & ZB_PREPROCESS_ANTIALIAS) != 0;
    if (given.scale != nullptr) chosen.scale = *given.scale;
    chosen.mean = items(given.mean, given.mean_count, "mean");
    chosen.deviation = items(given.deviation, given.deviation_count, "deviation");
    chosen.fill = items(given.fill, given.fill_count, "fill");
    result = new zb_preprocess(chosen);
  });
}

void zb_preprocess_release(zb_preprocess* preprocess) { delete preprocess; }

const zb_model_info* zb_preprocess_info(const zb_preprocess* preprocess) {
  return preprocess != nullptr ? preprocess->info.get() : nullptr;
}

zb_status zb_preprocess_run(zb_preprocess* preprocess, const zb_frame* const* frames, size_t count,
                            const zb_call* call) {
  return call_preprocess<&frames::Preprocess::run>(preprocess, frames, count, call);
}

zb_status zb_preprocess_to_source(zb_preprocess* preprocess, const zb_frame* const* frames, size_t count,
                                  const zb_call* call) {
  return call_preprocess<&frames::Preprocess::to_source>(preprocess, frames, count, call);
}
