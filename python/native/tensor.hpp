#pragma once

#include <memory>
#include <optional>

#include "support.hpp"

namespace zerobind::python {

class Framework;

using TensorHandle = Handle<zb_tensor, zb_tensor_release>;

// zerobind.Tensor
class Tensor {
 public:
  explicit Tensor(zb_tensor* handle, std::optional<void*> stream = std::nullopt) : handle_(handle), stream_(stream) {}
  static Tensor wrap(const DLTensor& array, zb_owner owner, bool read_only, std::optional<void*> stream);
  // Shares the memory of any array. A number or a list takes the named type, if there is one.
  static nb::object over(nb::handle value, const char* type = nullptr);

  zb_tensor* get() const { return handle_.get(); }
  const DLTensor& array() const { return *zb_tensor_array(get()); }
  std::span<const std::int64_t> shape() const { return {array().shape, static_cast<std::size_t>(array().ndim)}; }
  std::span<const std::int64_t> strides() const { return {array().strides, shape().size()}; }
  // The stream on which the memory's owner works, if one was named.
  std::optional<void*> stream() const { return stream_; }

  Tensor copy_to(DLDevice device) const;
  // A copy in the framework's own memory, on this device unless the framework has only the host.
  nb::object copy_for(Framework& framework) const;
  // The start of a flat tensor, in the given shape.
  Tensor leading_part(std::span<const std::int64_t> shape) const;

  nb::dict cuda_array_interface();
  void wait_when_dropped();

 private:
  TensorHandle handle_;
  // What these release comes before the handle's release.
  std::shared_ptr<zb_tensor> use_on_legacy_stream_;
  std::shared_ptr<zb_tensor> wait_;
  std::optional<void*> stream_;
};

void bind_tensor(nb::module_& module);

}  // namespace zerobind::python
