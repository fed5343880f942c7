#pragma once

#include <cstring>

#include "fuse/plan/loop.hpp"
#include "fuse/plan/schedule.hpp"

namespace zerobind::fuse {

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
