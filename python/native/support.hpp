#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>
#include <zerobind/cpp/library.hpp>

namespace nb = nanobind;

namespace zerobind::python {

using zb::detail::Handle;

// A function or class from the package's Python code.
nb::object package_member(const char* module, const char* name);

// Paths and a damaged model's names need not be UTF-8.
nb::object decode(std::string_view text);
[[noreturn]] void raise(zb_status status, const std::string& message);

inline void check(zb_status status) {
  if (status != ZB_OK) raise(status, zb_last_error());
}

// For a C function that may wait. No thread waits for the core's locks with the GIL, so callbacks may take it.
template <class Function>
void check_without_gil(Function&& function) {
  zb_status status = ZB_OK;
  {
    const nb::gil_scoped_release released;
    status = function();
  }
  check(status);
}

// Whatever a framework raises about an array becomes an InputError that names the tensor.
template <class Read>
void about(const char* role, const char* name, Read&& read) {
  try {
    read();
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError) ||
        error.matches(package_member("_errors", "SetupError"))) {
      throw;
    }
    nb::raise_from(error, package_member("_errors", "InputError"), "%s '%s': %S", role, name, error.value().ptr());
  }
}

// Takes a new reference from Python's C API, which is null after an error.
inline nb::object take(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// For names and caches that must not be released after the interpreter has gone.
inline nb::handle forever(nb::object object) { return object.release(); }
inline nb::handle intern(const char* name) { return PyUnicode_InternFromString(name); }

// Keeps the object alive until the core releases it, from any thread.
zb_owner own(nb::object object);
// From now on, owners leak: taking the GIL during shutdown can hang or kill a thread.
void stop_releasing_owners();

// The strides of a row-major array whose neighbouring elements are `step` apart.
std::array<std::int64_t, ZB_MAX_RANK> dense_strides(std::span<const std::int64_t> shape, std::int64_t step);
// The dictionary must hold only strings, and outlive the result.
std::vector<zb_pair> to_pairs(const nb::dict& strings);
nb::tuple to_tuple(std::span<const std::int64_t> values);
DLDevice parse_device(nb::handle name);
std::string device_name(DLDevice device);
const char* type_name(DLDataType type);
// Takes an integer handle, or a stream of any framework.
void* stream_handle(nb::handle stream);

inline bool is_on_gpu(DLDevice device) { return device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged; }

}  // namespace zerobind::python
