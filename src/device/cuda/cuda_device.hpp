#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <typeindex>
#include <unordered_map>
#include <vector>

#include "device/cuda/copy_kernels.hpp"
#include "device/cuda/upload_ring.hpp"
#include "device/device.hpp"

namespace zerobind {

// A GPU, through its primary context, which the frameworks share. Memory comes from a driver pool of our own.
class CudaDevice final : public Device {
 public:
  explicit CudaDevice(DeviceId id);

  std::string name() const override;
  // Libraries choose kernels by alignment, up to this. One class of alignment keeps it out of signatures.
  std::size_t alignment(ElementType /*type*/) const override { return 256; }

  Stream stream(void* handle) override;
  Stream idle_stream() override { return idle_stream_; }
  Mark mark(Stream stream) override;
  void pin(Mark& mark) override;
  using Device::order_after;
  void order_after(Stream stream, Mark& mark) override;
  bool has_passed(Mark& mark) override;
  void wait_for(Mark& mark) override;
  void wait_for(Stream stream) override;

  std::byte* allocate(std::size_t bytes, Stream stream) override;
  void free(std::byte* memory, Stream stream) override;
  void trim() override;

  void copy(const View& to, const View& from, Stream stream) override;
  void copy(std::span<const Segment> segments, Stream stream) override;
  bool upload(Segment segment, Stream stream) override { return uploads_.upload(segment, stream); }
  void transfer(Segment segment, Stream stream) override;
  void fill(std::byte* memory, std::size_t bytes, unsigned char value, Stream stream) override;

  ThreadState enter() override;
  void leave(ThreadState previous) noexcept override;

  CUdevice handle() const { return handle_; }
  int architecture() const { return architecture_; }
  // A stream of our own, for work that a call does apart from its caller's capture.
  Stream side_stream() const { return side_stream_; }
  // Host memory that any GPU copies at full speed. Releasing it waits for the GPU.
  Owner allocate_pinned(std::size_t bytes);
  const CopyKernels& kernels() const { return *kernels_; }
  // The function `zerobind_kernel` in the source, which is compiled the first time that the key is seen.
  CUfunction kernel(std::type_index key, const std::function<std::string()>& source);
  // The same for sources that are their own keys. New ones are compiled side by side.
  std::vector<CUfunction> generated_kernels(std::span<const std::string> sources);
  bool owns(const void* memory) const;
  // All that the pool holds from the driver, for every session and tensor on this GPU.
  std::size_t reserved_bytes() const;

 private:
  static CUmodule load_module(const std::string& machine_code);
  CUstream usable(Stream stream) const;
  void order_legacy_after(Stream foreign);
  std::shared_ptr<void> take_event();
  Mark place_mark(Stream stream);

  CUdevice handle_ = 0;
  int architecture_ = 0;
  CUcontext context_ = nullptr;
  CUmemoryPool pool_ = nullptr;
  Stream idle_stream_;
  Stream side_stream_;
  Stream legacy_follower_;  // a blocking stream, so its work comes after the legacy stream's
  std::unique_ptr<CopyKernels> kernels_;
  std::mutex functions_mutex_;
  std::unordered_map<std::type_index, CUfunction> functions_;
  std::unordered_map<std::string, CUfunction> generated_;
  UploadRing uploads_{*this};
  std::mutex events_mutex_;
  std::vector<CUevent> spare_events_;
  std::size_t event_count_ = 0;
};

}  // namespace zerobind
