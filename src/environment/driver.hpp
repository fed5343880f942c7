#pragma once

#include <cuda.h>

#include "environment/libraries.hpp"

namespace zerobind {

// The CUDA driver API, loaded on first use so that the library also loads where there is no driver.
class Driver {
  void* library_;
  void* symbol(const char* name) const;

 public:
  explicit Driver(void* library) : library_(library) {}

  ZB_IMPORT(cuInit);
  ZB_IMPORT(cuDriverGetVersion);
  ZB_IMPORT(cuGetErrorName);
  ZB_IMPORT(cuGetErrorString);
  ZB_IMPORT(cuDeviceGet);
  ZB_IMPORT(cuDeviceGetCount);
  ZB_IMPORT(cuDeviceGetName);
  ZB_IMPORT(cuDeviceGetAttribute);
  ZB_IMPORT(cuDeviceTotalMem);
  ZB_IMPORT(cuDevicePrimaryCtxRetain);
  ZB_IMPORT(cuCtxGetCurrent);
  ZB_IMPORT(cuCtxSetCurrent);
  ZB_IMPORT(cuCtxSynchronize);
  ZB_IMPORT(cuDeviceGetDevResource);
  ZB_IMPORT(cuDevResourceGenerateDesc);
  ZB_IMPORT(cuGreenCtxCreate);
  ZB_IMPORT(cuGreenCtxDestroy);
  ZB_IMPORT(cuGreenCtxStreamCreate);

  ZB_IMPORT(cuStreamCreate);
  ZB_IMPORT(cuStreamDestroy);
  ZB_IMPORT(cuStreamGetId);
  ZB_IMPORT(cuStreamGetCtx_v2);
  ZB_IMPORT(cuStreamQuery);
  ZB_IMPORT(cuStreamSynchronize);
  ZB_IMPORT(cuStreamWaitEvent);
  ZB_IMPORT(cuEventCreate);
  ZB_IMPORT(cuEventDestroy);
  ZB_IMPORT(cuEventRecord);
  ZB_IMPORT(cuEventQuery);
  ZB_IMPORT(cuEventSynchronize);

  ZB_IMPORT(cuMemPoolCreate);
  ZB_IMPORT(cuMemPoolSetAttribute);
  ZB_IMPORT(cuMemPoolGetAttribute);
  ZB_IMPORT(cuMemPoolTrimTo);
  ZB_IMPORT(cuMemAllocFromPoolAsync);
  ZB_IMPORT(cuMemFreeAsync);
  ZB_IMPORT(cuMemHostAlloc);
  ZB_IMPORT(cuMemFreeHost);
  ZB_IMPORT(cuMemcpyAsync);
  ZB_IMPORT(cuMemsetD8Async);
  ZB_IMPORT(cuPointerGetAttributes);

  ZB_IMPORT(cuModuleLoadData);
  ZB_IMPORT(cuModuleGetFunction);
  ZB_IMPORT(cuKernelGetFunction);
  ZB_IMPORT(cuFuncGetParamInfo);
  ZB_IMPORT(cuLaunchKernelEx);

  ZB_IMPORT(cuThreadExchangeStreamCaptureMode);
  ZB_IMPORT(cuStreamIsCapturing);
  ZB_IMPORT(cuStreamBeginCapture);
  ZB_IMPORT(cuStreamEndCapture);
  ZB_IMPORT(cuStreamGetCaptureInfo);
  ZB_IMPORT(cuStreamUpdateCaptureDependencies);
  ZB_IMPORT(cuUserObjectCreate);
  ZB_IMPORT(cuGraphRetainUserObject);
  ZB_IMPORT(cuGraphAddChildGraphNode);
  ZB_IMPORT(cuGraphCreate);
  ZB_IMPORT(cuGraphDestroy);
  ZB_IMPORT(cuGraphGetNodes);
  ZB_IMPORT(cuGraphGetEdges);
  ZB_IMPORT(cuGraphNodeGetType);
  ZB_IMPORT(cuGraphKernelNodeGetParams);
  ZB_IMPORT(cuGraphKernelNodeSetParams);
  ZB_IMPORT(cuGraphKernelNodeGetAttribute);
  ZB_IMPORT(cuGraphKernelNodeSetAttribute);
  ZB_IMPORT(cuGraphMemcpyNodeGetParams);
  ZB_IMPORT(cuGraphMemsetNodeGetParams);
  ZB_IMPORT(cuGraphAddKernelNode);
  ZB_IMPORT(cuGraphAddDependencies);
  ZB_IMPORT(cuGraphInstantiate);
  ZB_IMPORT(cuGraphExecKernelNodeSetParams);
  ZB_IMPORT(cuGraphExecDestroy);
  ZB_IMPORT(cuGraphLaunch);
};

// Throws a setup error if there is no usable driver, or in a child forked after the driver started.
const Driver& driver();
bool driver_has_started();
// Such as 90 for compute capability 9.0. Neither opens a context.
int gpu_architecture(CUdevice gpu);
std::string gpu_name(CUdevice gpu);

inline constexpr const char* kDriverFix =
    "Install NVIDIA's driver, version 580 or later, as with `sudo apt install nvidia-driver-580`.";

[[noreturn]] void fail_cuda(CUresult result, const char* function);
inline void check_cuda(CUresult result, const char* function) {
  if (result != CUDA_SUCCESS) fail_cuda(result, function);
}

}  // namespace zerobind

#define ZB_CUDA(function, ...) ::zerobind::check_cuda(::zerobind::driver().function(__VA_ARGS__), #function)
