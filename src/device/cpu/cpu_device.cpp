#include "device/cpu/cpu_device.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>

namespace zerobind {
namespace {

// A constant size lets the compiler turn each memcpy into one move.
template <std::size_t kElement>
void copy_axis(std::byte* to, const std::byte* from, const CopyAxes& axes, std::size_t axis) {
  const std::int64_t size = axes.shape[axis];
  const std::int64_t to_stride = axes.to_strides[axis];
  const std::int64_t from_stride = axes.from_strides[axis];
  if (axis + 1 < axes.shape.size()) {
    for (std::int64_t i = 0; i < size; ++i) {
      copy_axis<kElement>(to + i * to_stride, from + i * from_stride, axes, axis + 1);
    }
  } else if (to_stride == kElement && from_stride == kElement) {
    std::memcpy(to, from, static_cast<std::size_t>(size) * kElement);
  } else {
    for (std::int64_t i = 0; i < size; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, kElement);
  }
}

}  // namespace

std::byte* CpuDevice::allocate(std::size_t bytes, Stream /*stream*/) {
  constexpr std::size_t kAlignment = 64;
  void* memory = std::aligned_alloc(kAlignment, round_up(std::max<std::size_t>(bytes, 1), kAlignment));
  if (memory == nullptr) fail(Fault::out_of_memory, "out of host memory: ", bytes, " bytes were needed");
  return static_cast<std::byte*>(memory);
}

void CpuDevice::free(std::byte* memory, Stream /*stream*/) { std::free(memory); }

void CpuDevice::copy(const View& to, const View& from, Stream /*stream*/) {
  static constexpr std::array kBySize{copy_axis<1>, copy_axis<2>, copy_axis<4>, copy_axis<8>, copy_axis<16>};
  kBySize.at(static_cast<std::size_t>(std::countr_zero(size_of(to.type))))(to.data, from.data, merge_axes(to, from), 0);
}

void CpuDevice::copy(std::span<const Segment> segments, Stream /*stream*/) {
  for (const Segment& segment : segments) std::memcpy(segment.to, segment.from, segment.bytes);
}

bool CpuDevice::upload(Segment segment, Stream stream) {
  copy({&segment, 1}, stream);
  return false;
}

void CpuDevice::fill(std::byte* memory, std::size_t bytes, unsigned char value, Stream /*stream*/) {
  std::memset(memory, value, bytes);
}

}  // namespace zerobind
