#include "base/view.hpp"

#include <cstdlib>

namespace zerobind {
namespace {

// Far above any memory, and low enough that sums over all axes cannot overflow.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 56U;

bool multiply_within_limit(std::int64_t& total, std::int64_t factor) {
  return !__builtin_mul_overflow(total, factor, &total) && total <= kMaxBytes && total >= -kMaxBytes;
}

}  // namespace

void check_shape(const Dims& shape, ElementType type) {
  auto bytes = static_cast<std::int64_t>(size_of(type));
  for (const std::int64_t size : shape) {
    if (size < 0) fail(Fault::input, "shape ", shape, " has a negative size");
    if (!multiply_within_limit(bytes, std::max<std::int64_t>(size, 1))) {
      fail(Fault::input, "shape ", shape, " overflows");
    }
  }
}

View View::dense(void* data, DeviceId device, ElementType type, const Dims& shape) {
  View view{static_cast<std::byte*>(data), device, type, shape, shape};
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    view.strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return view;
}

View View::from_dlpack(const DLTensor& tensor) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) fail(Fault::input, "the shape is missing");
  const Dims shape(std::span(tensor.shape, static_cast<std::size_t>(tensor.ndim)));
  const ElementType type = element_type_from_dlpack(tensor.dtype);
  check_shape(shape, type);
  View view =
      dense(pointer_to(address_of(tensor.data) + tensor.byte_offset), device_from_dlpack(tensor.device), type, shape);
  if (shape.product() == 0) return view;
  if (tensor.data == nullptr) fail(Fault::input, "shape ", shape, " is not empty, but the address is null");
  for (std::size_t axis = 0; tensor.strides != nullptr && axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    std::int64_t reach = view.strides[axis] = tensor.strides[axis];
    if (!multiply_within_limit(reach, shape[axis] * static_cast<std::int64_t>(size_of(type)))) {
      fail(Fault::input, "stride ", tensor.strides[axis], " overflows with shape ", shape);
    }
  }
  return view;
}

bool View::is_dense() const {
  std::int64_t expected = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return shape.product() == 0;
    expected *= shape[axis];
  }
  return true;
}

ByteRange View::range() const {
  if (shape.product() == 0) return {};
  const auto element = static_cast<std::int64_t>(size_of(type));
  ByteRange range{address_of(data), address_of(data) + size_of(type)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t reach = (shape[axis] - 1) * strides[axis] * element;
    (reach < 0 ? range.begin : range.end) += static_cast<std::uintptr_t>(reach);
  }
  return range;
}

View View::narrow(std::size_t axis, std::int64_t start, std::int64_t size) const {
  View part = *this;
  part.data += start * strides[axis] * static_cast<std::int64_t>(size_of(type));
  part.shape[axis] = size;
  return part;
}

CopyAxes merge_axes(const View& to, const View& from) {
  const auto element = static_cast<std::int64_t>(size_of(to.type));
  CopyAxes axes;
  for (std::size_t axis = 0; axis < to.shape.size(); ++axis) {
    const std::int64_t size = to.shape[axis];
    if (size == 1) continue;
    const std::int64_t to_stride = to.strides[axis] * element;
    const std::int64_t from_stride = from.strides[axis] * element;
    const std::size_t last = axes.shape.size() - 1;
    if (axes.shape.size() > 0 && axes.to_strides[last] == to_stride * size &&
        axes.from_strides[last] == from_stride * size) {
      axes.shape[last] *= size;
      axes.to_strides[last] = to_stride;
      axes.from_strides[last] = from_stride;
    } else {
      axes.shape.push_back(size);
      axes.to_strides.push_back(to_stride);
      axes.from_strides.push_back(from_stride);
    }
  }
  return axes.shape.size() > 0 ? axes : CopyAxes{{1}, {element}, {element}};
}

}  // namespace zerobind
