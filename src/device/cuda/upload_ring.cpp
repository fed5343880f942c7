#include "device/cuda/upload_ring.hpp"

#include "device/cuda/launch.hpp"
#include "environment/driver.hpp"

namespace zerobind {

bool UploadRing::upload(Segment segment, Stream stream) {
  constexpr std::size_t kAlignment = 64;
  const std::scoped_lock lock(mutex_);
  bool waited = false;
  for (std::size_t done = 0; done < segment.bytes;) {
    const std::size_t bytes = std::min(segment.bytes - done, kSlabBytes);
    if (slabs_.empty() || slabs_.back().filled + bytes > kSlabBytes) waited |= start_slab();
    Slab& slab = slabs_.back();
    std::byte* staged = slab.memory + slab.filled;
    std::memcpy(staged, segment.from + done, bytes);
    ZB_CUDA(cuMemcpyAsync, cuda_address(segment.to + done), cuda_address(staged), bytes, cuda_stream(stream));
    slab.usage.add(device_, device_.mark(stream));
    slab.filled += round_up(bytes, kAlignment);
    done += bytes;
  }
  return waited;
}

bool UploadRing::start_slab() {
  // Asking pins the full slab's marks here, and not behind work that is queued later.
  if (!slabs_.empty()) slabs_.back().usage.has_passed(device_);
  const bool oldest_is_idle = !slabs_.empty() && slabs_.front().usage.has_passed(device_);
  if (!oldest_is_idle && slabs_.size() < kMaxSlabs) {
    void* memory = nullptr;
    ZB_CUDA(cuMemHostAlloc, &memory, kSlabBytes, 0);
    slabs_.push_back({static_cast<std::byte*>(memory), 0, {}});
    return false;
  }
  slabs_.front().usage.wait(device_);
  slabs_.push_back({slabs_.front().memory, 0, {}});
  slabs_.pop_front();
  return !oldest_is_idle;
}

}  // namespace zerobind
