#include "ort/gpu_memory.hpp"

#include <bit>
#include <utility>

#include "device/cuda/launch.hpp"
#include "environment/driver.hpp"

namespace zerobind::ort {
namespace {

constexpr std::size_t kChunkStep = std::size_t{2} << 20U;

}  // namespace

GpuMemory::GpuMemory(CudaDevice& device, Stream stream, TransferCounts& counts)
    : device_(device),
      stream_(stream),
      counts_(counts),
      arena_([this](std::size_t bytes) { return grow(bytes); }),
      pinned_arena_([this](std::size_t bytes) { return grow_pinned(bytes); }) {}

GpuMemory::~GpuMemory() {
  ignoring_errors([&] {
    const DeviceScope scope(device_);
    trim();
    device_.wait_for(stream_);
    for (void* chunk : pinned_chunks_) ZB_CUDA(cuMemFreeHost, chunk);
  });
}

void GpuMemory::finish_loading(bool wait_before_reuse) {
  const std::scoped_lock lock(mutex_);
  loading_ = false;
  wait_before_reuse_ = wait_before_reuse;
}

void GpuMemory::set_capture(Capture* capture) {
  const std::scoped_lock lock(mutex_);
  capture_ = capture;
}

std::byte* GpuMemory::allocate(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (capture_ != nullptr) return capture_->scratch.allocate(bytes);
  if (loading_ || !pools_memory()) {
    const DeviceScope scope(device_);
    std::byte* block = device_.allocate_now(bytes);
    unpooled_.insert(block);
    return block;
  }
  std::byte* block = arena_.allocate(bytes);
  if (wait_before_reuse_) device_.wait_for(stream_);
  return block;
}

void GpuMemory::free(void* block) {
  const std::scoped_lock lock(mutex_);
  if ((capture_ != nullptr && capture_->scratch.free(block)) || arena_.free(block)) return;
  if (unpooled_.erase(block) == 0) return;
  const DeviceScope scope(device_);
  device_.free(static_cast<std::byte*>(block), stream_);
}

std::span<std::byte> GpuMemory::grow(std::size_t bytes) {
  const DeviceScope scope(device_);
  // Idle chunks that were too small would pile up as shapes grow. Spare room makes that rare.
  const auto outgrown = arena_.take_idle_chunks();
  for (std::byte* chunk : outgrown) device_.free(chunk, stream_);
  bytes = round_up(outgrown.empty() ? bytes : bytes + bytes / 4, kChunkStep);
  return {device_.allocate(bytes, stream_), bytes};
}

std::span<std::byte> GpuMemory::grow_pinned(std::size_t bytes) {
  const DeviceScope scope(device_);
  // Freeing pinned memory waits for the whole GPU, so chunks stay, and powers of two bound their sum.
  bytes = std::bit_ceil(std::max(bytes, kChunkStep));
  void* chunk = nullptr;
  ZB_CUDA(cuMemHostAlloc, &chunk, bytes, 0);
  pinned_chunks_.push_back(chunk);
  return {static_cast<std::byte*>(chunk), bytes};
}

std::byte* GpuMemory::allocate_pinned(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  // ORT holds on to what it stages during a capture until the session ends. The captured graph is only read, never
  // launched, so plain memory will do, and ORT's late free finds nothing.
  if (capture_ != nullptr) return capture_->staging.emplace_back(bytes).data();
  pinned_bytes_ += round_up(bytes, Arena::kAlignment);
  return pinned_arena_.allocate(bytes);
}

void GpuMemory::free_pinned(void* block) {
  const std::scoped_lock lock(mutex_);
  pinned_arena_.free(block);
}

void GpuMemory::upload(Segment segment) {
  if (segment.bytes == 0) return;
  const std::scoped_lock lock(mutex_);
  if (capture_ == nullptr) {
    ++counts_.host_copies;
    if (device_.upload(segment, stream_)) ++counts_.host_waits;
    return;
  }
  // A copy, because ORT may reuse the source later in the same run.
  const HostBlock& kept = capture_->staging.emplace_back(segment.from, segment.from + segment.bytes);
  ZB_CUDA(cuMemcpyAsync, cuda_address(segment.to), cuda_address(kept.data()), kept.size(), cuda_stream(stream_));
}

std::size_t GpuMemory::take_pinned_bytes() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(pinned_bytes_, 0);
}

void GpuMemory::trim() {
  const std::scoped_lock lock(mutex_);
  for (std::byte* chunk : arena_.take_idle_chunks()) device_.free(chunk, stream_);
}

}  // namespace zerobind::ort
