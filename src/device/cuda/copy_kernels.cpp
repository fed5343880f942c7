#include "device/cuda/copy_kernels.hpp"

#include <bit>

#include "device/cuda/launch.hpp"

namespace zerobind {
namespace {

constexpr std::size_t kWidestUnit = 16;

CopyEnds ends(std::byte* to, const std::byte* from) {
  return {reinterpret_cast<char*>(to), reinterpret_cast<const char*>(from)};
}

}  // namespace

CopyKernels::CopyKernels(CUmodule module)
    : dense_(find_kernel(module, "zerobind_copy")),
      batch_(find_kernel(module, "zerobind_copy_batch")),
      strided_(find_kernel(module, "zerobind_copy_strided")),
      compare_(find_kernel(module, "zerobind_compare")) {}

Launch CopyKernels::dense(Segment segment) const {
  return spread(dense_, segment.bytes / kWidestUnit, DenseCopy{ends(segment.to, segment.from), segment.bytes});
}

Launch CopyKernels::batch(std::span<const Segment> segments) const {
  if (segments.size() == 1) return dense(segments[0]);
  BatchCopy batch{};
  std::size_t total = 0;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    batch.copies[i] = {ends(segments[i].to, segments[i].from), segments[i].bytes};
    total += segments[i].bytes;
  }
  // Sized for the mean, or one large segment would start thousands of idle blocks for each small one.
  Launch launch = spread(batch_, total / segments.size() / kWidestUnit, batch);
  launch.grid[1] = static_cast<unsigned>(segments.size());
  return launch;
}

Launch CopyKernels::strided(std::byte* to, const std::byte* from, const CopyAxes& axes, std::size_t element) const {
  // The bytes that are adjacent on both sides form a run, which moves in the widest unit that alignment allows.
  std::size_t rank = axes.shape.size();
  std::size_t run = element;
  const auto adjacent = static_cast<std::int64_t>(element);
  if (axes.to_strides[rank - 1] == adjacent && axes.from_strides[rank - 1] == adjacent) {
    run *= static_cast<std::size_t>(axes.shape[--rank]);
  }
  if (rank == 0) return dense({to, from, run});
  std::size_t offsets = kWidestUnit | run | address_of(to) | address_of(from);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    offsets |= static_cast<std::size_t>(axes.to_strides[axis]) | static_cast<std::size_t>(axes.from_strides[axis]);
  }
  StridedCopy copy{ends(to, from), 1, 1U << static_cast<unsigned>(std::countr_zero(offsets)), 0, {}};
  const auto add_axis = [&](std::size_t size, std::int64_t to_stride, std::int64_t from_stride) {
    copy.axes[copy.rank++] = {size, to_stride, from_stride};
    copy.count *= size;
  };
  if (run > copy.unit) add_axis(run / copy.unit, copy.unit, copy.unit);
  while (rank-- > 0)
    add_axis(static_cast<std::size_t>(axes.shape[rank]), axes.to_strides[rank], axes.from_strides[rank]);
  return spread(strided_, copy.count, copy);
}

Launch CopyKernels::compare(Segment segment, std::byte* differs) const {
  const CopyEnds both = ends(segment.to, segment.from);
  return spread(compare_, segment.bytes,
                Comparison{both.to, both.from, segment.bytes, reinterpret_cast<unsigned char*>(differs)});
}

}  // namespace zerobind
