#include "support.hpp"

#include <algorithm>
#include <atomic>

namespace zerobind::python {
namespace {

std::atomic<bool> exiting = false;

void release_object(void* object) {
  if (exiting) return;
  const PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF(static_cast<PyObject*>(object));
  PyGILState_Release(state);
}

}  // namespace

nb::object package_member(const char* module, const char* name) {
  return nb::module_::import_((std::string("zerobind.") + module).c_str()).attr(name);
}

nb::object decode(std::string_view text) {
  return take(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

void raise(zb_status status, const std::string& message) {
  constexpr std::array kClasses{"Error", "Error", "InputError", "ModelError", "SetupError", "OutOfMemoryError"};
  PyErr_SetObject(package_member("_errors", kClasses.at(status)).ptr(), decode(message).ptr());
  throw nb::python_error();
}

zb_owner own(nb::object object) { return {object.release().ptr(), release_object}; }

void stop_releasing_owners() { exiting = true; }

std::array<std::int64_t, ZB_MAX_RANK> dense_strides(std::span<const std::int64_t> shape, std::int64_t step) {
  std::array<std::int64_t, ZB_MAX_RANK> strides{};
  for (std::size_t axis = shape.size(); axis-- > 0; step *= std::max<std::int64_t>(shape[axis], 1))
    strides[axis] = step;
  return strides;
}

std::vector<zb_pair> to_pairs(const nb::dict& strings) {
  std::vector<zb_pair> pairs;
  for (const auto [key, value] : strings) pairs.push_back({nb::cast<const char*>(key), nb::cast<const char*>(value)});
  return pairs;
}

nb::tuple to_tuple(std::span<const std::int64_t> values) {
  auto tuple = nb::steal<nb::tuple>(take(PyTuple_New(static_cast<Py_ssize_t>(values.size()))).release());
  Py_ssize_t at = 0;
  for (const std::int64_t value : values) PyTuple_SET_ITEM(tuple.ptr(), at++, PyLong_FromLongLong(value));
  return tuple;
}

DLDevice parse_device(nb::handle name) {
  DLDevice device{};
  check(zb_device_from_name(nb::str(name).c_str(), &device));
  return device;
}

std::string device_name(DLDevice device) {
  return is_on_gpu(device) ? "cuda:" + std::to_string(device.device_id) : "cpu";
}

const char* type_name(DLDataType type) {
  const char* name = nullptr;
  check(zb_type_name(type, &name));
  return name;
}

void* stream_handle(nb::handle stream) {
  static const nb::handle to_integer = forever(package_member("_frameworks", "stream_handle"));
  return PyLong_AsVoidPtr(to_integer(stream).ptr());
}

}  // namespace zerobind::python
