#include "device/arena.hpp"

#include "base/view.hpp"

namespace zerobind {

std::byte* Arena::allocate(std::size_t bytes) {
  bytes = round_up(std::max<std::size_t>(bytes, 1), kAlignment);
  auto best = idle_.lower_bound({bytes, 0});
  if (best == idle_.end()) {
    const std::span<std::byte> chunk = grow_(bytes);
    blocks_[address_of(chunk.data())] = {chunk.size(), true, false};
    best = idle_.emplace(chunk.size(), address_of(chunk.data())).first;
  }
  const auto [room, address] = *best;
  idle_.erase(best);
  const auto block = blocks_.find(address);
  block->second.bytes = bytes;
  block->second.in_use = true;
  if (room > bytes) {
    blocks_.emplace_hint(std::next(block), address + bytes, Block{room - bytes, false, false});
    idle_.emplace(room - bytes, address + bytes);
  }
  ++blocks_in_use_;
  return pointer_to(address);
}

bool Arena::can_absorb_next(Blocks::iterator block) {
  const auto next = std::next(block);
  return next != blocks_.end() && !block->second.in_use && !next->second.in_use && !next->second.starts_chunk;
}

bool Arena::free(const void* block) {
  auto freed = blocks_.find(address_of(block));
  if (freed == blocks_.end() || !freed->second.in_use) return false;
  freed->second.in_use = false;
  --blocks_in_use_;
  if (freed != blocks_.begin() && can_absorb_next(std::prev(freed))) {
    --freed;
    idle_.erase({freed->second.bytes, freed->first});
  }
  while (can_absorb_next(freed)) {
    const auto next = std::next(freed);
    idle_.erase({next->second.bytes, next->first});
    freed->second.bytes += next->second.bytes;
    blocks_.erase(next);
  }
  idle_.emplace(freed->second.bytes, freed->first);
  return true;
}

std::vector<std::byte*> Arena::take_idle_chunks() {
  std::vector<std::byte*> chunks;
  std::erase_if(idle_, [&](const auto& idle) {
    const auto block = blocks_.find(idle.second);
    const auto next = std::next(block);
    if (!block->second.starts_chunk || (next != blocks_.end() && !next->second.starts_chunk)) return false;
    chunks.push_back(pointer_to(block->first));
    blocks_.erase(block);
    return true;
  });
  return chunks;
}

}  // namespace zerobind
