#pragma once

#include <array>
#include <optional>

#include "support.hpp"

namespace zerobind::python {

class Framework;

// A Python array as the core takes it. It points into itself.
struct Array {
  Array() = default;
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  // Copies the sizes, because a framework's own may change once the GIL is released.
  void describe(const DLTensor& source);
  const DLTensor* borrowed() const { return tensor == nullptr ? &view : nullptr; }

  Framework* framework = nullptr;
  nb::object object;            // what keeps the memory alive
  zb_tensor* tensor = nullptr;  // set if `object` is a zerobind.Tensor
  bool read_only = false;
  DLTensor view{};
  std::array<std::int64_t, ZB_MAX_RANK> shape{};
  std::array<std::int64_t, ZB_MAX_RANK> strides{};
};

// How to read and make one library's arrays. Instances live until the process ends.
class Framework {
 public:
  // Null for a number or a list. Mappings have none either; see is_mapping().
  static Framework* of(nb::handle value);
  static bool is_mapping(nb::handle value);
  // "torch", "cupy", "jax", "numba", "numpy" or "zerobind".
  static Framework& named(const char* name);

  virtual ~Framework() = default;

  void read(nb::handle value, Array& array) {
    array.framework = this;
    array.object = nb::borrow(value);
    fill(array);
  }
  virtual void check_writable(const Array& array) const;
  // The stream on which the array's users work, if that is known. Without an array: on which new ones would be.
  virtual std::optional<void*> stream(int /*gpu*/, const Array* /*array*/) const { return std::nullopt; }
  // The object that must live for that stream to stay valid.
  virtual nb::object stream_owner(int /*gpu*/) const { return nb::none(); }

  virtual bool is_host_only() const { return false; }
  // A framework either makes outputs in its own memory, or takes over tensors that the core made.
  virtual bool allocates() const { return true; }
  virtual nb::object allocate(DLDevice device, DLDataType type, std::span<const std::int64_t> shape, void*& data);
  virtual nb::object adopt(nb::object tensor) const { return tensor; }
  // One that allocates may still take over a dense tensor on the host.
  virtual bool adopts_host_tensors() const { return false; }

 private:
  virtual void fill(Array& array) = 0;
};

// Null if this torch lacks DLPack's C exchange table.
Framework* make_torch();
Framework* make_cupy();
Framework* make_numpy();

// Reads any array, number or list. `type` is what a number or list becomes.
void read_array(nb::handle value, DLDataType type, Array& array);

// A cache of one Python object for each element type.
class TypeTable {
 public:
  // `lookup` is a function in _frameworks.py that takes a type's name.
  explicit TypeTable(const char* lookup) : lookup_(lookup) {}
  nb::handle operator[](DLDataType type);

 private:
  const char* lookup_;
  std::array<std::array<nb::handle, 17>, 32> objects_{};  // by code, then by size in bytes
};

}  // namespace zerobind::python
