#include "frames.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.hpp"
#include "tensor.hpp"

namespace zerobind::python {
namespace {

using Text = std::optional<std::string>;
using Planes = std::vector<std::pair<std::uintptr_t, std::int64_t>>;
using Numbers = std::vector<double>;

zb_encoding encode(const char* format, const Text& color_space, bool full_range) {
  return {format, color_space ? color_space->c_str() : nullptr, full_range ? 1 : 0};
}

// zerobind.Frame
class Frame {
 public:
  Frame(nb::handle pixels, const char* format, const Text& color_space, bool full_range) {
    const bool has_planes = nb::isinstance<nb::tuple>(pixels) || nb::isinstance<nb::list>(pixels);
    nb::list tensors;
    std::vector<const zb_tensor*> arrays;
    for (const nb::handle array : has_planes ? nb::tuple(pixels) : nb::make_tuple(pixels)) {
      about("argument", "pixels", [&] { tensors.append(Tensor::over(array, "uint8")); });
      const Tensor& tensor = *nb::inst_ptr<Tensor>(nb::object(tensors[arrays.size()]));
      arrays.push_back(tensor.get());
      framework_ = Framework::of(array);
      stream_ = tensor.stream();
    }
    const zb_encoding encoding = encode(format, color_space, full_range);
    zb_frame* handle = nullptr;
    check(zb_frame_from_tensors(&encoding, arrays.data(), arrays.size(), &handle));
    handle_.reset(handle);
  }

  static Frame from_planes(const Planes& planes, std::int64_t width, std::int64_t height, const char* format,
                           const Text& color_space, bool full_range, nb::handle device, nb::handle owner,
                           nb::handle stream) {
    std::vector<zb_plane> listed;
    listed.reserve(planes.size());
    for (const auto& [address, pitch] : planes) {
      listed.push_back({reinterpret_cast<void*>(address), pitch});  // NOLINT(performance-no-int-to-ptr)
    }
    const auto home = stream.is_none() ? std::nullopt : std::optional(stream_handle(stream));
    const zb_surface surface{sizeof surface,
                             encode(format, color_space, full_range),
                             width,
                             height,
                             parse_device(device),
                             listed.data(),
                             listed.size(),
                             own(nb::make_tuple(owner, stream)),
                             home ? ZB_MEMORY_HAS_STREAM : 0U,
                             home.value_or(nullptr)};
    zb_frame* handle = nullptr;
    check(zb_frame_from_planes(&surface, &handle));
    return {handle, nullptr, home};
  }

  Frame crop(std::int64_t x, std::int64_t y, std::int64_t width, std::int64_t height) const {
    zb_frame* handle = nullptr;
    check(zb_frame_crop(get(), x, y, width, height, &handle));
    return {handle, framework_, stream_};
  }

  const zb_frame* get() const { return handle_.get(); }
  const zb_frame_info& info() const { return *zb_frame_describe(get()); }
  void offer_to(Call& call) const { call.note_source(framework_, is_on_gpu(info().device), stream_); }

 private:
  Frame(zb_frame* handle, Framework* framework, std::optional<void*> stream)
      : handle_(handle), framework_(framework), stream_(stream) {}

  Handle<zb_frame, zb_frame_release> handle_;
  Framework* framework_ = nullptr;  // null for a raw pointer
  std::optional<void*> stream_;
};

bool is_read(const Frame& frame) {
  int answer = 0;
  check(zb_frame_is_read(frame.get(), &answer));
  return answer != 0;
}

// zerobind.Preprocess
class Preprocess : public Callee {
 public:
  Preprocess(std::int64_t width, std::int64_t height, const char* device, const char* fit, const char* channels,
             const char* layout, const char* type, bool antialias, std::optional<double> scale, const Numbers& mean,
             const Numbers& deviation, const Numbers& fill, nb::handle output_type) {
    const zb_preprocess_options options{sizeof options,
                                        device,
                                        width,
                                        height,
                                        fit,
                                        channels,
                                        layout,
                                        type,
                                        antialias ? ZB_PREPROCESS_ANTIALIAS : 0U,
                                        scale ? &*scale : nullptr,
                                        mean.data(),
                                        mean.size(),
                                        deviation.data(),
                                        deviation.size(),
                                        fill.data(),
                                        fill.size()};
    zb_preprocess* handle = nullptr;
    check_without_gil([&] { return zb_preprocess_open(&options, &handle); });
    handle_.reset(handle);
    describe(*zb_preprocess_info(handle), output_type);
  }

  static nb::object run(Preprocess& self, const nb::tuple& arguments, nb::handle keywords) {
    if (arguments.empty()) raise(ZB_INPUT_ERROR, "expected a Frame or a list of them");
    static constexpr std::size_t kRegions = 0;
    Call call(self, std::span(&kRegions, 1));
    call.request(0);
    const Frames frames(arguments[0], &call);
    call.read_arguments(nb::steal<nb::tuple>(PyTuple_GetSlice(arguments.ptr(), 1, PY_SSIZE_T_MAX)), keywords);
    return self.perform(call, frames, zb_preprocess_run);
  }

  nb::object to_source(nb::handle coordinates, nb::handle given, nb::handle regions, nb::handle out,
                       nb::handle stream) {
    Call call(*this);
    call.request(0);
    call.add_input(1, coordinates);
    const Frames frames(given, nullptr);
    call.add_input(0, regions);
    call.set_buffers(out);
    call.set_stream(stream);
    return perform(call, frames, zb_preprocess_to_source);
  }

 private:
  struct Frames {
    Frames(nb::handle given, Call* reader)
        // A copy, which another thread cannot change while the GIL is released.
        : objects(nb::isinstance<nb::list>(given) || nb::isinstance<nb::tuple>(given) ? nb::tuple(given)
                                                                                      : nb::make_tuple(given)) {
      handles.reserve(objects.size());
      for (const nb::handle object : objects) {
        if (!nb::isinstance<Frame>(object) || !nb::inst_ready(object)) {
          raise(ZB_INPUT_ERROR,
                std::string("expected a Frame or a list of them, got ") + nb::inst_name(object).c_str());
        }
        const Frame& frame = *nb::inst_ptr<Frame>(object);
        handles.push_back(frame.get());
        if (reader != nullptr) frame.offer_to(*reader);
      }
    }

    nb::tuple objects;
    std::vector<const zb_frame*> handles;
  };

  nb::object perform(Call& call, const Frames& frames, decltype(&zb_preprocess_run) function) {
    Framework* framework = output_framework();
    if (framework == nullptr && call.input_framework() == nullptr) framework = &Framework::named("zerobind");
    return call.perform(framework, [&](const zb_call* c) {
      return function(handle_.get(), frames.handles.data(), frames.handles.size(), c);
    })[0];
  }

  Handle<zb_preprocess, zb_preprocess_release> handle_;
};

}  // namespace

void bind_frames(nb::module_& module) {
  using namespace nb::literals;
  const auto from_pointer = [](std::uintptr_t address, std::int64_t width, std::int64_t height, std::int64_t pitch,
                               const char* format, const Text& color_space, bool full_range, nb::handle device,
                               nb::handle owner, nb::handle stream) {
    return Frame::from_planes({{address, pitch}}, width, height, format, color_space, full_range, device, owner,
                              stream);
  };
  nb::class_<Frame>(module, "Frame", "A picture in someone else's memory, which is read afresh on each use.")
      .def(nb::init<nb::handle, const char*, const Text&, bool>(), "pixels"_a.none(), "format"_a,
           "color_space"_a = nb::none(), "full_range"_a = false,
           "Over one array for the whole frame, or a tuple with one for each plane.")
      .def_static("from_planes", Frame::from_planes, "planes"_a, "width"_a, "height"_a, "format"_a,
                  "color_space"_a = nb::none(), "full_range"_a = false, "device"_a = "cuda", "owner"_a = nb::none(),
                  "stream"_a = nb::none(), "Over an (address, pitch in bytes) for each plane. `stream` fills them.")
      .def_static("from_pointer", from_pointer, "address"_a, "width"_a, "height"_a, "pitch"_a, "format"_a,
                  "color_space"_a = nb::none(), "full_range"_a = false, "device"_a = "cuda", "owner"_a = nb::none(),
                  "stream"_a = nb::none(), "As from_planes, where any further planes follow the first with no gap.")
      .def("crop", &Frame::crop, "x"_a, "y"_a, "width"_a, "height"_a, "A part of the same pixels.")
      .def_prop_ro("width", [](const Frame& self) { return self.info().width; })
      .def_prop_ro("height", [](const Frame& self) { return self.info().height; })
      .def_prop_ro("format", [](const Frame& self) { return self.info().format; })
      .def_prop_ro("device", [](const Frame& self) { return device_name(self.info().device); })
      .def_prop_ro("is_read", is_read, "Whether the GPU has finished reading it, so that its memory may be reused.")
      .def(
          "wait_until_read",
          [](const Frame& self) { check_without_gil([&] { return zb_frame_wait_until_read(self.get()); }); },
          "Wait until `is_read`.")
      .def("__repr__", [](const Frame& self) {
        const zb_frame_info& info = self.info();
        return nb::str("zerobind.Frame({} x {}, format={!r}, device={!r})")
            .format(info.width, info.height, info.format, device_name(info.device));
      });

  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void*>(call_slot<Preprocess, Preprocess::run>)}, {}}};
  nb::class_<Preprocess>(module, "Preprocess", nb::type_slots(slots.data()))
      .def(nb::init<std::int64_t, std::int64_t, const char*, const char*, const char*, const char*, const char*, bool,
                    std::optional<double>, const Numbers&, const Numbers&, const Numbers&, nb::handle>(),
           "width"_a, "height"_a, "device"_a, "fit"_a, "channels"_a, "layout"_a, "dtype"_a, "antialias"_a,
           "scale"_a.none(), "mean"_a, "std"_a, "fill"_a, "output_type"_a.none())
      .def_prop_ro("device", [](const Preprocess& self) { return device_name(self.info().device); })
      .def("to_source", &Preprocess::to_source, "coordinates"_a.none(), "frame"_a.none(), "regions"_a = nb::none(),
           nb::kw_only(), "out"_a = nb::none(), "stream"_a = nb::none(),
           "Map boxes [..., 4] or points [..., 2] to the frame's pixels. With a batch, the first axis is the batch's.");
}

}  // namespace zerobind::python
