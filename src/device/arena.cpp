#include "device/arena.hpp"

#include "base/view.hpp"

namespace zerobind {

// Both containers' nodes for one block. Making them is all that can fail, so it is done before anything changes.
struct Arena::Nodes {
  Blocks::node_type block = [] { return Blocks{{0, {}}}.extract(0); }();
  BySize::node_type size = [] { return BySize{Key{}}.extract(Key{}); }();
};

void Arena::insert(Nodes nodes, std::uintptr_t address, Block block) {
  nodes.block.key() = address;
  nodes.block.mapped() = block;
  nodes.size.value() = {block.in_use, block.bytes, address};
  blocks_.insert(std::move(nodes.block));
  by_size_.insert(std::move(nodes.size));
}

void Arena::change(Blocks::iterator block, std::size_t bytes, bool in_use) {
  auto node = by_size_.extract(key_of(block));
  block->second.bytes = bytes;
  block->second.in_use = in_use;
  node.value() = key_of(block);
  by_size_.insert(std::move(node));
}

void Arena::erase(Blocks::iterator block) {
  by_size_.erase(key_of(block));
  blocks_.erase(block);
}

std::byte* Arena::allocate(std::size_t bytes) {
  bytes = round_up(std::max<std::size_t>(bytes, 1), kAlignment);
  auto best = by_size_.lower_bound({false, bytes, 0});
  if (best == by_size_.end() || best->in_use) {
    Nodes nodes;
    const std::span<std::byte> chunk = grow_(bytes);
    insert(std::move(nodes), address_of(chunk.data()), {chunk.size(), true, false});
    best = by_size_.find({false, chunk.size(), address_of(chunk.data())});
  }
  const Key room = *best;
  if (room.bytes > bytes) insert({}, room.address + bytes, {room.bytes - bytes, false, false});
  change(blocks_.find(room.address), bytes, true);
  ++blocks_in_use_;
  return pointer_to(room.address);
}

bool Arena::can_absorb_next(Blocks::iterator block) {
  const auto next = std::next(block);
  return next != blocks_.end() && !block->second.in_use && !next->second.in_use && !next->second.starts_chunk;
}

bool Arena::free(const void* block) {
  auto freed = blocks_.find(address_of(block));
  if (freed == blocks_.end() || !freed->second.in_use) return false;
  change(freed, freed->second.bytes, false);
  --blocks_in_use_;
  if (freed != blocks_.begin() && can_absorb_next(std::prev(freed))) --freed;
  while (can_absorb_next(freed)) {
    change(freed, freed->second.bytes + std::next(freed)->second.bytes, false);
    erase(std::next(freed));
  }
  return true;
}

std::vector<std::byte*> Arena::take_idle_chunks() {
  std::vector<std::byte*> chunks;
  chunks.reserve(blocks_.size());
  for (auto block = blocks_.begin(); block != blocks_.end();) {
    const auto next = std::next(block);
    if (block->second.starts_chunk && !block->second.in_use && (next == blocks_.end() || next->second.starts_chunk)) {
      chunks.push_back(pointer_to(block->first));
      erase(block);
    }
    block = next;
  }
  return chunks;
}

}  // namespace zerobind
