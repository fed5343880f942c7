#pragma once

#include "fuse/plan/value.hpp"

namespace zerobind::fuse {

// A value and the array that it goes to, over one set of axes. The last is the inner one.
struct Loop {
  // With no destination, the expression stores nothing.
  Loop(Value computed, std::optional<Array> destination);

  Value value;
  std::optional<Array> to;
  Dims sizes;

  void reorder(const Dims& order);
  // Merges what it can among the first `count` axes, and drops those of size 1, leaving at least one.
  void merge_axes(std::size_t count);
  // Two loops that cover it.
  std::array<Loop, 2> halves(std::size_t axis) const;

 private:
  void for_each_array(const auto& use) {
    if (to) use(*to);
    std::ranges::for_each(value.arrays, use);
  }
};

}  // namespace zerobind::fuse
