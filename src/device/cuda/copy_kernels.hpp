#pragma once

#include <cuda.h>

#include <span>

#include "device/cuda/copy_arguments.cuh"
#include "device/device.hpp"
#include "device/program.hpp"

namespace zerobind {

// Describes launches of the kernels in copy_kernels.cu, for a stream or for a recording.
class CopyKernels {
 public:
  static constexpr std::size_t kToOffset = offsetof(CopyEnds, to);
  static constexpr std::size_t kFromOffset = offsetof(CopyEnds, from);
  static constexpr const char* kSource = "#include \"device/cuda/copy_kernels.cu\"";

  explicit CopyKernels(CUmodule module);

  Launch dense(Segment segment) const;
  // At most BatchCopy::kCapacity segments.
  Launch batch(std::span<const Segment> segments) const;
  Launch strided(std::byte* to, const std::byte* from, const CopyAxes& axes, std::size_t element) const;
  // Sets the byte at `differs` if the segment's two ends are not equal.
  Launch compare(Segment segment, std::byte* differs) const;

 private:
  CUfunction dense_;
  CUfunction batch_;
  CUfunction strided_;
  CUfunction compare_;
};

}  // namespace zerobind
