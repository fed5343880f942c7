#include "fuse/plan/loop.hpp"

namespace zerobind::fuse {

Loop::Loop(Value computed, std::optional<Array> destination)
    : value(std::move(computed)), to(std::move(destination)), sizes(value.space()) {}

void Loop::reorder(const Dims& order) {
  sizes = permuted(sizes, order);
  for_each_array([&](Array& array) { array.strides = permuted(array.strides, order); });
}

void Loop::merge_axes(std::size_t count) {
  constexpr std::int64_t kLongest = std::int64_t{1} << 30;
  Dims kept;  // for each merged axis, the last of its parts
  Dims merged;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (axis < count && sizes[axis] == 1 && (axis + 1 < count || kept.size() > 0)) continue;
    const std::size_t last = kept.size() - 1;
    bool continues = axis < count && kept.size() > 0 && merged[last] * sizes[axis] <= kLongest;
    for_each_array([&](const Array& array) {
      continues = continues && array.strides[static_cast<std::size_t>(kept[last])] == array.strides[axis] * sizes[axis];
    });
    if (!continues) {
      kept.push_back(0);
      merged.push_back(1);
    }
    kept[kept.size() - 1] = static_cast<std::int64_t>(axis);
    merged[kept.size() - 1] *= sizes[axis];
  }
  reorder(kept);
  sizes = merged;
}

std::array<Loop, 2> Loop::halves(std::size_t axis) const {
  std::array both{*this, *this};
  both[0].sizes[axis] = sizes[axis] / 2;
  both[1].sizes[axis] = sizes[axis] - sizes[axis] / 2;
  both[1].for_each_array([&](Array& array) { array.offset += sizes[axis] / 2 * array.strides[axis]; });
  return both;
}

}  // namespace zerobind::fuse
