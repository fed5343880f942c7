#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "device/arena.hpp"
#include "device/tensor.hpp"
#include "ort/gpu_memory.hpp"

namespace zerobind::replay {

using Chunks = std::vector<std::shared_ptr<Storage>>;

// Scratch memory shared by recordings that run one after another. Thread-safe.
class Lane {
 public:
  // While this lives, work queued on the stream has the lane, and the lane's recordings, to itself.
  class Use {
   public:
    Use(Lane& lane, Stream stream);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    Lane& lane_;
    Stream stream_;
    std::scoped_lock<std::mutex> lock_;
  };

  explicit Lane(Device& device) : device_(device) {}

  Device& device() const { return device_; }
  bool belongs_to(Stream stream) const { return stream_.load(std::memory_order_relaxed) == stream.id; }
  bool is_idle();
  Mark last_use();
  // The smallest chunk that is large enough and not yet taken, or a new one. It lasts while a recording holds it.
  std::shared_ptr<Storage> lend_chunk(std::size_t bytes, const Chunks& taken);

 private:
  Device& device_;
  std::mutex mutex_;
  Mark last_use_;
  std::atomic<std::uint64_t> stream_ = 0;
  std::vector<std::weak_ptr<Storage>> chunks_;
};

// One recording's scratch. After rewind(), the same requests get the same addresses.
class LaneScratch final : public ort::Scratch {
 public:
  explicit LaneScratch(Lane& lane) : lane_(lane), arena_(make_arena()) {}

  std::byte* allocate(std::size_t bytes) override { return arena_.allocate(bytes); }
  bool free(const void* block) override { return arena_.free(block); }
  // Throws if the capture left a block in use, which the lane's next recording would overwrite.
  void rewind();
  const Chunks& chunks() const { return chunks_; }

 private:
  Arena make_arena();

  Lane& lane_;
  Chunks chunks_;
  std::size_t next_chunk_ = 0;
  Arena arena_;
};

}  // namespace zerobind::replay
