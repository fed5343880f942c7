#pragma once

#include <cuda.h>

#include <algorithm>

#include "device/program.hpp"
#include "device/stream.hpp"

namespace zerobind {

inline CUstream cuda_stream(Stream stream) { return static_cast<CUstream>(stream.handle); }
inline CUdeviceptr cuda_address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// For a kernel whose one parameter is an `Arguments`.
template <class Arguments>
Launch make_launch(CUfunction function, std::array<unsigned, 3> grid, std::array<unsigned, 3> block,
                   const Arguments& arguments) {
  const auto bytes = std::as_bytes(std::span(&arguments, 1));
  return {function, grid, block, 0, {}, {bytes.begin(), bytes.end()}};
}

// For a kernel that loops over its indexes, so that a few waves of blocks are enough for any size.
template <class Arguments>
Launch spread(CUfunction function, std::size_t threads, const Arguments& arguments) {
  constexpr unsigned kBlock = 256;
  constexpr std::size_t kMaxBlocks = 16384;
  const auto blocks = static_cast<unsigned>(std::clamp<std::size_t>((threads + kBlock - 1) / kBlock, 1, kMaxBlocks));
  return make_launch(function, {blocks, 1, 1}, {kBlock, 1, 1}, arguments);
}

CUfunction find_kernel(CUmodule module, const char* name);
// A kernel that starts early overlaps the one before it, and must wait for that itself.
void start(const Launch& launch, Stream stream, bool may_start_early = false);

// A launch in the driver's terms. It points into itself and into the launch.
class KernelParameters {
 public:
  explicit KernelParameters(const Launch& launch);
  KernelParameters(const KernelParameters&) = delete;
  KernelParameters& operator=(const KernelParameters&) = delete;

  const CUDA_KERNEL_NODE_PARAMS* get() const { return &parameters_; }

 private:
  std::size_t bytes_;
  std::array<void*, 5> extra_;
  CUDA_KERNEL_NODE_PARAMS parameters_;
};

}  // namespace zerobind
