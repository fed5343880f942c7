#include "device/arena.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/view.hpp"

namespace zerobind {
namespace {

// Hands out touching chunks of addresses that are never read.
struct Chunks {
  static constexpr std::size_t kBytes = 1 << 16;
  std::uintptr_t next = 1 << 20;
  std::vector<ByteRange> given;
  Arena arena{[this](std::size_t bytes) {
    bytes = round_up(bytes, kBytes);
    given.push_back({next, next + bytes});
    next += bytes;
    return std::span(pointer_to(given.back().begin), bytes);
  }};
};

TEST(Arena, BlocksStayApartAndInsideOneChunk) {
  Chunks chunks;
  std::mt19937 random(1);
  std::vector<ByteRange> live;
  for (int step = 0; step < 5000; ++step) {
    if (live.size() > random() % 40) {
      std::swap(live[random() % live.size()], live.back());
      ASSERT_TRUE(chunks.arena.free(pointer_to(live.back().begin)));
      live.pop_back();
      continue;
    }
    const std::size_t bytes = 1 + random() % 90'000;
    const std::uintptr_t begin = address_of(chunks.arena.allocate(bytes));
    const ByteRange block{begin, begin + bytes};
    ASSERT_EQ(begin % Arena::kAlignment, 0U);
    ASSERT_TRUE(std::ranges::any_of(chunks.given, [&](ByteRange chunk) { return chunk.contains(block); }));
    ASSERT_TRUE(std::ranges::none_of(live, [&](ByteRange other) { return other.intersects(block); }));
    live.push_back(block);
  }
  for (const ByteRange block : live) chunks.arena.free(pointer_to(block.begin));
  EXPECT_LT(chunks.given.size(), 50U);
  EXPECT_EQ(chunks.arena.take_idle_chunks().size(), chunks.given.size());
}

TEST(Arena, KeepsAChunkThatIsPartlyInUse) {
  Chunks chunks;
  const std::byte* first = chunks.arena.allocate(100);
  const std::byte* second = chunks.arena.allocate(100);
  EXPECT_TRUE(chunks.arena.free(first));
  EXPECT_FALSE(chunks.arena.free(first));
  EXPECT_FALSE(chunks.arena.free(second + 1));
  EXPECT_TRUE(chunks.arena.take_idle_chunks().empty());
  EXPECT_EQ(chunks.arena.blocks_in_use(), 1U);
}

}  // namespace
}  // namespace zerobind
