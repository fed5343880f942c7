#include "base/overlap.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace zerobind {
namespace {

std::multiset<std::uintptr_t> every_byte(const View& view) {
  std::multiset<std::uintptr_t> bytes;
  const auto element = static_cast<std::int64_t>(size_of(view.type));
  for (std::int64_t row = 0; row < view.shape[0]; ++row) {
    for (std::int64_t column = 0; column < view.shape[1]; ++column) {
      const std::byte* start = view.data + (row * view.strides[0] + column * view.strides[1]) * element;
      for (std::int64_t i = 0; i < element; ++i) bytes.insert(address_of(start + i));
    }
  }
  return bytes;
}

View random_view(std::mt19937& random) {
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  return {pointer_to(4096) + between(0, 40),
          kHost,
          between(0, 1) == 0 ? ElementType::uint8 : ElementType::int32,
          {between(0, 4), between(1, 4)},
          {between(-9, 9), between(-4, 4)}};
}

TEST(Overlap, AgreesWithCountingEveryByte) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    const View a = random_view(random);
    const View b = random_view(random);
    const auto in_a = every_byte(a);
    const bool shared = std::ranges::any_of(every_byte(b), [&](std::uintptr_t byte) { return in_a.contains(byte); });
    ASSERT_EQ(share_bytes(a, b), shared) << "trial " << trial;
    const bool repeats = std::ranges::adjacent_find(in_a) != in_a.end();
    ASSERT_TRUE(overlaps_itself(a) || !repeats) << "trial " << trial;
  }
}

TEST(ByteSet, AgreesWithComparingEachRange) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2'000; ++trial) {
    ByteSet set;
    std::vector<ByteRange> added;
    while (added.size() < 30) {
      const std::uintptr_t begin = random() % 150;
      const ByteRange range{begin, begin + random() % 12};
      const bool expected = std::ranges::any_of(added, [&](ByteRange other) { return other.intersects(range); });
      ASSERT_EQ(set.intersects(range), expected) << "trial " << trial;
      set.add(added.emplace_back(range));
    }
  }
}

}  // namespace
}  // namespace zerobind
