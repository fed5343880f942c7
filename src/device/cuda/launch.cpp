#include "device/cuda/launch.hpp"

#include "environment/driver.hpp"

namespace zerobind {

KernelParameters::KernelParameters(const Launch& launch)
    : bytes_(launch.arguments.size()),
      extra_{CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(launch.arguments.data()),
             CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes_, CU_LAUNCH_PARAM_END},
      parameters_{static_cast<CUfunction>(launch.function),
                  launch.grid[0],
                  launch.grid[1],
                  launch.grid[2],
                  launch.block[0],
                  launch.block[1],
                  launch.block[2],
                  launch.shared_bytes,
                  nullptr,
                  bytes_ > 0 ? extra_.data() : nullptr,
                  nullptr,
                  nullptr} {}

CUfunction find_kernel(CUmodule module, const char* name) {
  CUfunction function = nullptr;
  ZB_CUDA(cuModuleGetFunction, &function, module, name);
  return function;
}

void start(const Launch& launch, Stream stream, bool may_start_early) {
  CUlaunchAttribute early{};
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  const KernelParameters parameters(launch);
  const CUDA_KERNEL_NODE_PARAMS& p = *parameters.get();
  const CUlaunchConfig configuration{
      p.gridDimX,  p.gridDimY,       p.gridDimZ,          p.blockDimX, p.blockDimY,
      p.blockDimZ, p.sharedMemBytes, cuda_stream(stream), &early,      may_start_early ? 1U : 0U};
  ZB_CUDA(cuLaunchKernelEx, &configuration, p.func, nullptr, p.extra);
}

}  // namespace zerobind
