#include "device/kernel.hpp"

#include <cxxabi.h>

#include <bit>
#include <cstdlib>

#include "device/cuda/cuda_device.hpp"
#include "device/cuda/launch.hpp"

namespace zerobind {

Extent make_extent(std::int64_t x, std::int64_t y, std::int64_t z) {
  if (std::max({x, y, z}) > INT32_MAX) fail(Fault::input, "a size in ", Dims{z, y, x}, " is past the limit of 2^31");
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

std::string kernel_source(const char* file, const std::type_info& work) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(work.name(), nullptr, nullptr, nullptr),
                                                    std::free);
  return text("#include \"", file, "\"\nusing namespace zerobind;\nusing Work = ", name.get(),
              ";\nextern \"C\" __global__ __launch_bounds__(kBlockThreads, kBlocksAtOnce<Work>) "
              "void zerobind_kernel(const __grid_constant__ Work work) { at_each_position(work); }\n");
}

void start_on_gpu(Device& device, Stream stream, const char* file, const std::type_info& work, Extent extent,
                  std::span<const std::byte> arguments) {
  if (extent.x == 0 || extent.y == 0 || extent.z == 0) return;
  constexpr unsigned kMaxGrid = 65535;
  const unsigned width = std::min(std::bit_ceil(extent.x), kBlockThreads);
  const unsigned height = kBlockThreads / width;
  CUfunction function = static_cast<CudaDevice&>(device).kernel(work, [&] { return kernel_source(file, work); });
  start({function,
         {(extent.x + width - 1) / width, std::min((extent.y + height - 1) / height, kMaxGrid),
          std::min(extent.z, kMaxGrid)},
         {width, height, 1},
         0,
         {},
         {arguments.begin(), arguments.end()}},
        stream);
}

}  // namespace zerobind
