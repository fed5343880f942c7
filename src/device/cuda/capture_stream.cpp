#include "device/cuda/capture_stream.hpp"

#include <future>

#include "device/cuda/launch.hpp"
#include "environment/driver.hpp"

namespace zerobind {

void GraphDeleter::operator()(CUgraph graph) const noexcept {
  ignoring_errors([&] { ZB_CUDA(cuGraphDestroy, graph); });
}

CaptureStream::CaptureStream(CudaDevice& device) : device_(device) {
  CUstream handle = create_green_stream();
  const bool is_green = handle != nullptr;
  if (!is_green) ZB_CUDA(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING);
  stream_ = device.stream(handle);
  if (!is_green) return;
  // NVIDIA does not document the behaviour, so it is tried once.
  static const bool tolerant = tolerates_device_wait();
  can_capture_ = tolerant;
}

CaptureStream::~CaptureStream() {
  ignoring_errors([&] {
    const DeviceScope scope(device_);
    device_.wait_for(stream_);
    ZB_CUDA(cuStreamDestroy, cuda_stream(stream_));
    if (green_ != nullptr) ZB_CUDA(cuGreenCtxDestroy, green_);
  });
}

CUstream CaptureStream::create_green_stream() {
  const Driver& cuda = driver();
  CUdevResource all_sms{};
  CUdevResourceDesc resources = nullptr;
  CUstream handle = nullptr;
  const bool created =
      cuda.cuDeviceGetDevResource(device_.handle(), &all_sms, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS &&
      cuda.cuDevResourceGenerateDesc(&resources, &all_sms, 1) == CUDA_SUCCESS &&
      cuda.cuGreenCtxCreate(&green_, resources, device_.handle(), CU_GREEN_CTX_DEFAULT_STREAM) == CUDA_SUCCESS &&
      cuda.cuGreenCtxStreamCreate(&handle, green_, CU_STREAM_NON_BLOCKING, 0) == CUDA_SUCCESS;
  return created ? handle : nullptr;
}

bool CaptureStream::tolerates_device_wait() {
  const auto wait_for_device = [&] {
    const DeviceScope scope(device_);
    ZB_CUDA(cuCtxSynchronize);
  };
  try {
    capture([&] { std::async(std::launch::async, wait_for_device).get(); });
    return true;
  } catch (const Error&) {
    return false;
  }
}

Graph CaptureStream::capture(const std::function<void()>& work) {
  ZB_CUDA(cuStreamBeginCapture, cuda_stream(stream_), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  // Leaving relaxed mode makes a call that cannot be captured fail, where it would run once and be missed.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
  driver().cuThreadExchangeStreamCaptureMode(&mode);
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  driver().cuThreadExchangeStreamCaptureMode(&mode);
  CUgraph captured = nullptr;
  const CUresult ended = driver().cuStreamEndCapture(cuda_stream(stream_), &captured);
  Graph graph(captured);
  if (failure) std::rethrow_exception(failure);
  check_cuda(ended, "cuStreamEndCapture");
  return graph;
}

}  // namespace zerobind
