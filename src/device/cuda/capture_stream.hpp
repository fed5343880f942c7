#pragma once

#include <cuda.h>

#include <functional>
#include <memory>

#include "device/cuda/cuda_device.hpp"

namespace zerobind {

struct GraphDeleter {
  void operator()(CUgraph graph) const noexcept;
};
using Graph = std::unique_ptr<CUgraph_st, GraphDeleter>;

// A private stream, for one thread at a time, in a green context that has all of the GPU's SMs. While an ordinary
// stream is capturing, a device-wide wait in any other thread fails. With a green context it does not.
class CaptureStream {
 public:
  explicit CaptureStream(CudaDevice& device);
  ~CaptureStream();
  CaptureStream(const CaptureStream&) = delete;
  CaptureStream& operator=(const CaptureStream&) = delete;

  Stream stream() const { return stream_; }
  // False where this driver has no green contexts, or where capturing on one would disturb other threads.
  bool can_capture() const { return can_capture_; }
  // What `work` queues on the stream, which is not run.
  Graph capture(const std::function<void()>& work);

 private:
  CUstream create_green_stream();
  bool tolerates_device_wait();

  CudaDevice& device_;
  CUgreenCtx green_ = nullptr;
  Stream stream_;
  bool can_capture_ = false;
};

}  // namespace zerobind
