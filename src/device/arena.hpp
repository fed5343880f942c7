#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <vector>

namespace zerobind {

// Divides large chunks into blocks, best fit first. It never touches the memory, so a freed block is handed out
// again at once: all its users must be on one stream.
class Arena {
 public:
  static constexpr std::size_t kAlignment = 256;
  // Returns a chunk of at least the given size.
  using Grow = std::function<std::span<std::byte>(std::size_t)>;

  explicit Arena(Grow grow) : grow_(std::move(grow)) {}

  std::byte* allocate(std::size_t bytes);
  // False if the block is not in use here.
  bool free(const void* block);
  // Forgets the chunks with no block in use, and returns them for the caller to release.
  std::vector<std::byte*> take_idle_chunks();
  std::size_t blocks_in_use() const { return blocks_in_use_; }

 private:
  struct Block {
    std::size_t bytes;
    bool starts_chunk;
    bool in_use;
  };
  using Blocks = std::map<std::uintptr_t, Block>;
  struct Key {
    bool in_use;
    std::size_t bytes;
    std::uintptr_t address;
    friend auto operator<=>(const Key&, const Key&) = default;
  };
  using BySize = std::set<Key>;
  struct Nodes;

  static Key key_of(Blocks::iterator block) { return {block->second.in_use, block->second.bytes, block->first}; }
  void insert(Nodes nodes, std::uintptr_t address, Block block);
  void change(Blocks::iterator block, std::size_t bytes, bool in_use);
  void erase(Blocks::iterator block);
  bool can_absorb_next(Blocks::iterator block);

  Grow grow_;
  Blocks blocks_;
  BySize by_size_;  // blocks in use too, so that freeing one allocates nothing
  std::size_t blocks_in_use_ = 0;
};

}  // namespace zerobind
