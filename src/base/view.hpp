#pragma once

#include <cstddef>
#include <cstdint>

#include "base/device_id.hpp"
#include "base/dims.hpp"
#include "base/element_type.hpp"

namespace zerobind {

inline std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline std::byte* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

constexpr std::size_t round_up(std::size_t value, std::size_t step) { return (value + step - 1) / step * step; }

struct ByteRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  bool intersects(ByteRange other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
  bool contains(ByteRange other) const { return begin <= other.begin && other.end <= end; }
};

// Borrowed memory seen as an array. Strides count elements, and may be zero or negative.
struct View {
  std::byte* data = nullptr;
  DeviceId device;
  ElementType type = ElementType::float32;
  Dims shape;
  Dims strides;

  static View dense(void* data, DeviceId device, ElementType type, const Dims& shape);
  // Refuses a descriptor whose sizes are negative or overflow.
  static View from_dlpack(const DLTensor& tensor);

  std::size_t bytes() const { return static_cast<std::size_t>(shape.product()) * size_of(type); }
  bool is_dense() const;
  bool is_aligned(std::size_t alignment) const { return (address_of(data) & (alignment - 1)) == 0; }
  ByteRange range() const;
  // The part with `size` positions on the axis, from `start` on.
  View narrow(std::size_t axis, std::int64_t start, std::int64_t size) const;
};

// Refuses a shape with a negative size, or whose bytes overflow.
void check_shape(const Dims& shape, ElementType type);

// The axes of a copy between two views of one shape, merged wherever both sides allow. Strides count bytes.
struct CopyAxes {
  Dims shape;
  Dims to_strides;
  Dims from_strides;
};
CopyAxes merge_axes(const View& to, const View& from);

}  // namespace zerobind
