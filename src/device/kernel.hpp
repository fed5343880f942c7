// Runs one piece of code on the CPU or a GPU. `Work` is plain data in a .cuh file, with that file's name as `kFile`,
// an `extent`, and a call operator that takes each position (x, y, z) within it, in no order.
#pragma once

#include <span>
#include <string>
#include <typeinfo>

#include "device/device.hpp"
#include "device/portable.cuh"

namespace zerobind {

// Refuses sizes that an Extent cannot hold.
Extent make_extent(std::int64_t x, std::int64_t y = 1, std::int64_t z = 1);

std::string kernel_source(const char* file, const std::type_info& work);
void start_on_gpu(Device& device, Stream stream, const char* file, const std::type_info& work, Extent extent,
                  std::span<const std::byte> arguments);

// On a GPU, 32 positions in a row along x share a warp. The first use of each kind of work there compiles it.
template <class Work>
void run_on_gpu(Device& device, Stream stream, const Work& work) {
  start_on_gpu(device, stream, Work::kFile, typeid(Work), work.extent, std::as_bytes(std::span(&work, 1)));
}

template <class Work>
void run_kernel(Device& device, Stream stream, const Work& work) {
  if (!device.id().is_host()) return run_on_gpu(device, stream, work);
  for (unsigned z = 0; z < work.extent.z; ++z) {
    for (unsigned y = 0; y < work.extent.y; ++y) {
      for (unsigned x = 0; x < work.extent.x; ++x) work(x, y, z);
    }
  }
}

}  // namespace zerobind
