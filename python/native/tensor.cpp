#include "tensor.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "dlpack.hpp"
#include "framework.hpp"

namespace zerobind::python {
namespace {

using Sizes = std::vector<std::int64_t>;

Tensor from_pointer(std::uintptr_t address, Sizes shape, nb::handle dtype, std::optional<Sizes> strides,
                    nb::handle device, nb::handle owner, nb::handle stream, bool read_only) {
  if (strides && strides->size() != shape.size()) {
    raise(ZB_INPUT_ERROR,
          "strides: expected " + std::to_string(shape.size()) + " of them, got " + std::to_string(strides->size()));
  }
  DLTensor array{reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr)
                 parse_device(device),
                 static_cast<std::int32_t>(shape.size()),
                 {},
                 shape.data(),
                 strides ? strides->data() : nullptr,
                 0};
  check(zb_type_from_name(nb::str(package_member("_frameworks", "type_name")(dtype)).c_str(), &array.dtype));
  const auto handle = stream.is_none() ? std::nullopt : std::optional(stream_handle(stream));
  return Tensor::wrap(array, own(nb::make_tuple(owner, stream)), read_only, handle);
}

void copy(const Tensor& to, const Tensor& from) {
  check_without_gil(
      [&] { return zb_tensor_copy(to.get(), from.get(), from.stream().value_or(to.stream().value_or(nullptr))); });
}

bool is_read(const Tensor& tensor) {
  int answer = 0;
  check(zb_tensor_is_read(tensor.get(), &answer));
  return answer != 0;
}

nb::str describe(const Tensor& tensor) {
  return nb::str("zerobind.Tensor(shape={}, dtype={!r}, device={!r})")
      .format(to_tuple(tensor.shape()), type_name(tensor.array().dtype), device_name(tensor.array().device));
}

}  // namespace

Tensor Tensor::wrap(const DLTensor& array, zb_owner owner, bool read_only, std::optional<void*> stream) {
  const zb_memory memory{sizeof memory, &array, owner,
                         (read_only ? ZB_MEMORY_READ_ONLY : 0U) | (stream ? ZB_MEMORY_HAS_STREAM : 0U),
                         stream.value_or(nullptr)};
  zb_tensor* handle = nullptr;
  check(zb_tensor_wrap(&memory, &handle));
  return Tensor(handle, stream);
}

nb::object Tensor::over(nb::handle value, const char* type) {
  Framework* framework = Framework::of(value);
  Array array;
  if (framework != nullptr) {
    framework->read(value, array);
  } else {
    framework = &Framework::named("numpy");
    framework->read(package_member("_frameworks", "from_literal")(value, type != nullptr ? nb::cast(type) : nb::none()),
                    array);
  }
  if (array.tensor != nullptr) return array.object;
  if (!is_on_gpu(array.view.device))
    return nb::cast(wrap(array.view, own(array.object), array.read_only, std::nullopt));
  const int gpu = array.view.device.device_id;
  const auto stream = framework->stream(gpu, &array);
  return nb::cast(
      wrap(array.view, own(nb::make_tuple(array.object, framework->stream_owner(gpu))), array.read_only, stream));
}

Tensor Tensor::copy_to(DLDevice device) const {
  zb_tensor* handle = nullptr;
  check_without_gil(
      [&] { return zb_tensor_empty(device, array().dtype, array().shape, array().ndim, nullptr, &handle); });
  Tensor result(handle);
  copy(result, *this);
  return result;
}

nb::object Tensor::copy_for(Framework& framework) const {
  const DLDevice device = framework.is_host_only() ? DLDevice{kDLCPU, 0} : array().device;
  if (!framework.allocates()) return framework.adopt(nb::cast(copy_to(device)));
  void* data = nullptr;
  nb::object result = framework.allocate(device, array().dtype, shape(), data);
  copy(nb::cast<const Tensor&>(over(result)), *this);
  return result;
}

Tensor Tensor::leading_part(std::span<const std::int64_t> shape) const {
  Sizes sizes(shape.begin(), shape.end());
  auto steps = dense_strides(shape, strides()[0]);
  DLTensor part = array();
  part.ndim = static_cast<std::int32_t>(sizes.size());
  part.shape = sizes.data();
  part.strides = steps.data();
  zb_tensor* handle = nullptr;
  check(zb_tensor_view(get(), &part, &handle));
  return Tensor(handle, stream_);
}

// Its consumer orders its work with the stream that we name, and tells us nothing more.
nb::dict Tensor::cuda_array_interface() {
  if (!is_on_gpu(array().device)) throw nb::attribute_error("a tensor on the CPU has no __cuda_array_interface__");
  check(zb_tensor_begin_use(get(), nullptr));
  if (!use_on_legacy_stream_)
    use_on_legacy_stream_ = {get(), [](zb_tensor* used) { zb_tensor_end_use(used, nullptr); }};
  Sizes byte_strides(strides().begin(), strides().end());
  for (std::int64_t& stride : byte_strides) stride *= array().dtype.bits / 8;
  static auto& types = *new TypeTable("numpy_type");
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = to_tuple(shape());
  interface["strides"] = to_tuple(byte_strides);
  interface["typestr"] = types[array().dtype].attr("str");
  interface["data"] =
      nb::make_tuple(reinterpret_cast<std::uintptr_t>(array().data), zb_tensor_is_read_only(get()) != 0);
  interface["stream"] = 1;
  return interface;
}

void Tensor::wait_when_dropped() {
  wait_ = {get(), [](zb_tensor* used) {
             const nb::gil_scoped_release released;
             zb_tensor_wait_until_read(used);
           }};
}

void bind_tensor(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Tensor>(module, "Tensor", "An array on the CPU or a GPU, which any framework's from_dlpack() can share.")
      .def_static("from_pointer", from_pointer, "address"_a, "shape"_a, "dtype"_a, "strides"_a = nb::none(),
                  "device"_a = "cuda", "owner"_a = nb::none(), "stream"_a = nb::none(), nb::kw_only(),
                  "read_only"_a = false,
                  "Wrap memory that zerobind never frees. Strides count elements. `owner` is kept alive until the GPU "
                  "has finished with the memory, and each use is ordered with the work on `stream`.")
      .def_prop_ro("shape", [](const Tensor& self) { return to_tuple(self.shape()); })
      .def_prop_ro("strides", [](const Tensor& self) { return to_tuple(self.strides()); })
      .def_prop_ro("dtype", [](const Tensor& self) { return type_name(self.array().dtype); })
      .def_prop_ro("device", [](const Tensor& self) { return device_name(self.array().device); })
      .def_prop_ro("address", [](const Tensor& self) { return reinterpret_cast<std::uintptr_t>(self.array().data); })
      .def_prop_ro("is_read", is_read, "Whether the GPU has finished all the work that zerobind has queued on it.")
      .def(
          "wait_until_read",
          [](const Tensor& self) { check_without_gil([&] { return zb_tensor_wait_until_read(self.get()); }); },
          "Wait until `is_read`.")
      .def(
          "numpy", [](const Tensor& self) { return self.copy_for(Framework::named("numpy")); },
          "A copy on the host, once the values are ready.")
      .def("__dlpack__", export_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__",
           [](const Tensor& self) {
             return nb::make_tuple(static_cast<int>(self.array().device.device_type), self.array().device.device_id);
           })
      .def_prop_ro("__cuda_array_interface__", &Tensor::cuda_array_interface)
      .def("_wait_when_dropped", &Tensor::wait_when_dropped)
      .def("__repr__", describe);
  module.def("tensor_over", [](nb::handle value) { return Tensor::over(value); }, "value"_a.none());
  module.def("tensor_from_capsule", import_capsule);
  module.def("copy_tensor",
             [](const Tensor& tensor, nb::handle device) { return tensor.copy_to(parse_device(device)); });
  module.def("device_of", [](std::uintptr_t address) {
    DLDevice device{};
    check(zb_device_of(reinterpret_cast<void*>(address), &device));  // NOLINT(performance-no-int-to-ptr)
    return device_name(device);
  });
  module.def("device_name", [](nb::handle device) { return device_name(parse_device(device)); });
}

}  // namespace zerobind::python
