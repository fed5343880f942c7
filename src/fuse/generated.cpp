#include "fuse/generated.hpp"

#include "device/cuda/cuda_device.hpp"
#include "device/cuda/launch.hpp"
#include "fuse/kernels/arguments.cuh"

namespace zerobind::fuse {

bool has_tf32_instructions(Device& device) { return static_cast<CudaDevice&>(device).architecture() >= 80; }

std::vector<void*> load_kernels(Device& device, std::span<const std::string> sources) {
  const auto functions = static_cast<CudaDevice&>(device).generated_kernels(sources);
  return {functions.begin(), functions.end()};
}

void start_kernel(Device& device, Stream stream, const KernelStep& step, std::vector<std::byte> arguments) {
  constexpr int kFirstThatStartsEarly = 90;
  start({step.function, {step.blocks, step.count, 1}, {kThreads, 1, 1}, 0, {}, std::move(arguments)}, stream,
        static_cast<CudaDevice&>(device).architecture() >= kFirstThatStartsEarly);
}

}  // namespace zerobind::fuse
