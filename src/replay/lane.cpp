#include "replay/lane.hpp"

namespace zerobind::replay {

Lane::Use::Use(Lane& lane, Stream stream) : lane_(lane), stream_(stream), lock_(lane.mutex_) {
  lane.device_.order_after(stream, lane.last_use_);
  lane.stream_.store(stream.id, std::memory_order_relaxed);
}

Lane::Use::~Use() {
  ignoring_errors([&] { lane_.last_use_ = lane_.device_.mark(stream_); });
}

bool Lane::is_idle() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock && device_.has_passed(last_use_);
}

Mark Lane::last_use() {
  const std::scoped_lock lock(mutex_);
  return last_use_;
}

std::shared_ptr<Storage> Lane::lend_chunk(std::size_t bytes, const Chunks& taken) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(chunks_, [](const auto& chunk) { return chunk.expired(); });
  std::shared_ptr<Storage> best;
  std::size_t largest_too_small = 0;
  for (const auto& known : chunks_) {
    const auto chunk = known.lock();
    if (!chunk || std::ranges::find(taken, chunk) != taken.end()) continue;
    if (chunk->bytes() < bytes) {
      largest_too_small = std::max(largest_too_small, chunk->bytes());
    } else if (!best || chunk->bytes() < best->bytes()) {
      best = chunk;
    }
  }
  if (best) return best;
  // Older recordings keep their chunks, so slowly growing shapes must not each add one.
  constexpr std::size_t kStep = std::size_t{2} << 20U;
  const DeviceScope scope(device_);
  best = std::make_shared<Storage>(device_, round_up(std::max(bytes, largest_too_small / 2 * 3), kStep));
  chunks_.push_back(best);
  return best;
}

Arena LaneScratch::make_arena() {
  return Arena([this](std::size_t bytes) {
    if (next_chunk_ == chunks_.size()) chunks_.push_back(lane_.lend_chunk(bytes, chunks_));
    const Storage& chunk = *chunks_[next_chunk_++];
    if (chunk.bytes() < bytes) fail(Fault::other, "two runs of it asked for different memory");
    return std::span(chunk.data(), chunk.bytes());
  });
}

void LaneScratch::rewind() {
  if (arena_.blocks_in_use() > 0) fail(Fault::other, "an operator keeps memory from one run to the next");
  next_chunk_ = 0;
  arena_ = make_arena();
}

}  // namespace zerobind::replay
