#pragma once

#include <functional>
#include <numeric>
#include <optional>
#include <ranges>

#include "zerobind/cpp/library.hpp"

namespace zb {

using Shape = List<int64_t>;

// About memory that zerobind does not own, and never frees.
struct Foreign {
  const char* device = "cuda";
  // The stream that its owner works on it with. Each use is ordered with that stream, which must outlive the object.
  std::optional<void*> stream = std::nullopt;
  // Kept until the GPU has finished with the memory.
  std::shared_ptr<const void> owner = nullptr;
};

// An array on the CPU or a GPU. Its memory goes once the GPU has finished with it.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(zb_tensor* taken, std::optional<void*> stream = std::nullopt) : handle_(taken), stream_(stream) {}

  static Tensor empty(DLDataType type, Shape shape, const char* device = "cuda") {
    return make(zb::device(device), type, shape);
  }

  // Host memory that is copied to and from a GPU at the bus's full rate.
  static Tensor pinned(DLDataType type, Shape shape, int gpu = 0) { return make({kDLCUDAHost, gpu}, type, shape); }

  template <std::ranges::contiguous_range Values>
  static Tensor from_span(const Values& values, Shape shape, const char* device = "cuda") {
    Tensor tensor = empty(type_of<std::ranges::range_value_t<Values>>, shape, device);
    tensor.copy_from(values);
    return tensor;
  }

  // Strides count elements. With none, it is dense.
  static Tensor from_pointer(void* data, DLDataType type, Shape shape, Foreign memory = {}, Shape strides = {}) {
    if (!strides.empty() && strides.size() != shape.size()) throw InputError("expected a stride for each axis");
    const DLTensor array{
        data, zb::device(memory.device),          static_cast<int32_t>(shape.size()),
        type, const_cast<int64_t*>(shape.data()), strides.empty() ? nullptr : const_cast<int64_t*>(strides.data()),
        0};
    const zb_memory given{sizeof given, &array, detail::share(std::move(memory.owner)),
                          memory.stream ? ZB_MEMORY_HAS_STREAM : 0U, memory.stream.value_or(nullptr)};
    return Tensor(detail::get<zb_tensor*>(zb_tensor_wrap, &given), memory.stream);
  }

  zb_tensor* handle() const { return handle_.get(); }
  const DLTensor& array() const { return detail::alive(zb_tensor_array(handle())); }
  std::span<const int64_t> shape() const { return {array().shape, static_cast<size_t>(array().ndim)}; }
  std::span<const int64_t> strides() const { return {array().strides, shape().size()}; }
  size_t size() const {
    return static_cast<size_t>(std::accumulate(shape().begin(), shape().end(), int64_t{1}, std::multiplies()));
  }
  DLDataType type() const { return array().dtype; }
  DLDevice device() const { return array().device; }
  // Put your own work on it between begin_use() and end_use().
  void* data() const { return array().data; }
  std::optional<void*> stream() const { return stream_; }

  // Another owner of the same memory.
  Tensor share() const { return Tensor(detail::get<zb_tensor*>(zb_tensor_view, handle(), nullptr), stream_); }

  // Between any layouts and devices. A copy to the host waits.
  void copy_from(const Tensor& from, std::optional<void*> stream = std::nullopt) {
    check(zb_tensor_copy(handle(), from.handle(), stream.value_or(from.stream_.value_or(stream_.value_or(nullptr)))));
  }

  // These three take host memory with exactly its type and number of elements.
  template <std::ranges::contiguous_range Values>
  void copy_from(const Values& values, std::optional<void*> stream = std::nullopt) {
    copy_from(like_this(values), stream);
  }

  template <std::ranges::contiguous_range Values>
  void copy_to(Values&& values, std::optional<void*> stream = std::nullopt) const {
    static_assert(std::ranges::output_range<Values, std::ranges::range_value_t<Values>>);
    like_this(values).copy_from(*this, stream);
  }

  template <class Element>
  std::vector<Element> to_vector() const {
    std::vector<Element> values(size());
    copy_to(values);
    return values;
  }

  void begin_use(void* stream) const { check(zb_tensor_begin_use(handle(), stream)); }
  void end_use(void* stream) const { check(zb_tensor_end_use(handle(), stream)); }
  bool is_read() const { return detail::get<int>(zb_tensor_is_read, handle()) != 0; }
  void wait_until_read() const { check(zb_tensor_wait_until_read(handle())); }

 private:
  static Tensor make(DLDevice device, DLDataType type, Shape shape) {
    return Tensor(detail::get<zb_tensor*>(zb_tensor_empty, device, type, shape.data(),
                                          static_cast<int32_t>(shape.size()), nullptr));
  }

  template <class Values>
  Tensor like_this(const Values& values) const {
    using Element = std::ranges::range_value_t<Values>;
    if (std::ranges::size(values) != size()) {
      throw InputError("expected " + std::to_string(size()) + " elements, got " +
                       std::to_string(std::ranges::size(values)));
    }
    return from_pointer(const_cast<Element*>(std::ranges::data(values)), type_of<Element>, shape(), {"cpu"});
  }

  detail::Handle<zb_tensor, zb_tensor_release> handle_;
  std::optional<void*> stream_;
};

}  // namespace zb
