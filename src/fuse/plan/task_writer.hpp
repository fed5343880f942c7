#pragma once

#include <cstring>

#include "fuse/plan/schedule.hpp"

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

// Whether the elements at each multiple of kPack along `axis` can be loaded at once.
bool has_aligned_packs(const Array& array, std::size_t axis);

// Writes one task of a generated kernel: its form, which holds nothing but structure and types, and its arguments.
class TaskWriter {
 public:
  template <class Shape>
  explicit TaskWriter(const Shape& shape) {
    constexpr std::size_t kUsualBytes = 1000;
    constexpr std::size_t kUsualArrays = 8;
    step_.arguments.reserve(kUsualBytes);
    step_.addresses.reserve(kUsualArrays);
    reads_.reserve(kUsualArrays);
    step_.blocks = shape.blocks;
    append(shape);
  }

  // For an address within the shape.
  void read(std::size_t offset, const Array& array);
  // Returns the name of its type. The kernel supplies the values of the array `given`, if there is one.
  std::string add(Loop loop, std::size_t inner_axes = 1, const Buffer* given = nullptr);
  void finish(Schedule& schedule, const char* header, std::string task, bool may_share_a_launch);

 private:
  template <class Plain>
  void append(const Plain& plain) {
    const std::size_t end = step_.arguments.size();
    step_.arguments.resize(end + sizeof plain);
    std::memcpy(&step_.arguments[end], &plain, sizeof plain);
  }
  void add_access(const Array* array, std::size_t inner_axes);

  KernelStep step_;
  Schedule::Buffers reads_;
  Schedule::Buffers writes_;
};

}  // namespace zerobind::fuse
