#pragma once

#include <mutex>
#include <unordered_set>

#include "device/arena.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/cuda/graph_reader.hpp"
#include "device/operation.hpp"

namespace zerobind::ort {

// Where a capture's intermediate values live.
class Scratch {
 public:
  virtual ~Scratch() = default;
  virtual std::byte* allocate(std::size_t bytes) = 0;
  // False if the block did not come from here.
  virtual bool free(const void* block) = 0;
};

// Serves all of one ORT session's requests for GPU and pinned memory. Thread-safe.
class GpuMemory {
 public:
  struct Capture {
    Scratch& scratch;
    std::vector<HostBlock> staging;
  };

  GpuMemory(CudaDevice& device, Stream stream, TransferCounts& counts);
  ~GpuMemory();

  CudaDevice& device() const { return device_; }
  Stream stream() const { return stream_; }

  // Until this, blocks are weights. `wait_before_reuse` is for models in which ORT writes outside the stream.
  void finish_loading(bool wait_before_reuse);
  // Null ends the capture.
  void set_capture(Capture* capture);

  std::byte* allocate(std::size_t bytes);
  void free(void* block);
  std::byte* allocate_pinned(std::size_t bytes);
  void free_pinned(void* block);

  // Queues an upload that has read the host's bytes on return.
  void upload(Segment segment);
  // The bytes of pinned memory handed out since the last time that this was asked.
  std::size_t take_pinned_bytes();
  void trim();

 private:
  std::span<std::byte> grow(std::size_t bytes);
  std::span<std::byte> grow_pinned(std::size_t bytes);

  CudaDevice& device_;
  Stream stream_;
  TransferCounts& counts_;
  std::recursive_mutex mutex_;
  bool loading_ = true;
  bool wait_before_reuse_ = false;
  Capture* capture_ = nullptr;
  std::unordered_set<void*> unpooled_;
  Arena arena_;
  Arena pinned_arena_;
  std::vector<void*> pinned_chunks_;
  std::size_t pinned_bytes_ = 0;
};

}  // namespace zerobind::ort
