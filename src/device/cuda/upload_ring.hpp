#pragma once

#include <deque>
#include <mutex>

#include "device/device.hpp"

namespace zerobind {

// Stages uploads in pinned memory, so that the caller's bytes are free at once and the host need not wait for the
// stream. A slab is written again only after the GPU has read it.
class UploadRing {
 public:
  explicit UploadRing(Device& device) : device_(device) {}

  // True if every slab was still queued, so that the host had to wait.
  bool upload(Segment segment, Stream stream);

 private:
  static constexpr std::size_t kSlabBytes = std::size_t{2} << 20U;
  static constexpr std::size_t kMaxSlabs = 128;

  struct Slab {
    std::byte* memory = nullptr;
    std::size_t filled = 0;
    Usage usage;
  };

  bool start_slab();

  Device& device_;
  std::mutex mutex_;
  std::deque<Slab> slabs_;  // oldest first
};

}  // namespace zerobind
