#include "fuse/plan/axes.hpp"

#include "base/view.hpp"

namespace zerobind::fuse {

Dims with(Dims values, const Dims& more) {
  if (values.size() + more.size() > kMaxRank) fail(Fault::input, "a rank is past the limit of ", kMaxRank);
  for (const std::int64_t value : more) values.push_back(value);
  return values;
}

Dims filled(std::size_t rank, std::int64_t value) {
  Dims values;
  while (values.size() < rank) values.push_back(value);
  return values;
}

Dims swapping_last_axes(std::size_t rank) {
  Dims order = natural_order(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

Dims natural_order(std::size_t rank) {
  Dims order;
  for (std::size_t axis = 0; axis < rank; ++axis) order.push_back(static_cast<std::int64_t>(axis));
  return order;
}

Dims permuted(const Dims& values, const Dims& order) {
  Dims result;
  for (const std::int64_t axis : order) result.push_back(values[static_cast<std::size_t>(axis)]);
  return result;
}

Dims strides_in_order(const Dims& shape, const Dims& order) {
  Dims strides = shape;
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    const auto axis = static_cast<std::size_t>(order[i]);
    strides[axis] = shape[axis] == 1 ? 0 : stride;
    stride *= shape[axis];
  }
  return strides;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Dims result = a;
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    std::int64_t& size = result[a.size() - b.size() + axis];
    if (size != b[axis] && size != 1 && b[axis] != 1) fail(Fault::input, "shapes ", a, " and ", b, " do not broadcast");
    if (size == 1) size = b[axis];
  }
  check_shape(result, ElementType::int64);
  return result;
}

void check_factors(const Dims& left, const Dims& right) {
  if (left.size() == 0 || right.size() == 0 || from_end(left, 1) != right[batch_of(right).size()])
    fail(Fault::input, "shapes ", left, " and ", right, " cannot be multiplied");
}

Dims product_shape(const Dims& left, const Dims& right) {
  Dims shape = broadcast_shapes(batch_of(left), batch_of(right));
  if (left.size() > 1) shape.push_back(from_end(left, 2));
  if (right.size() > 1) shape.push_back(from_end(right, 1));
  return shape;
}

std::optional<Dims> reshape_strides(const Dims& shape, const Dims& strides, const Dims& target) {
  if (shape.product() == 0) return strides_in_order(target, natural_order(target.size()));
  Dims result = target;
  // The evenly spaced elements that have been taken from the old axes, and not yet given to a new one.
  std::int64_t left = 1;
  std::int64_t stride = 0;
  std::size_t old = shape.size();
  for (std::size_t axis = target.size(); axis-- > 0;) {
    while (left % target[axis] != 0) {
      if (shape[--old] == 1) continue;
      if (left == 1) stride = strides[old];
      if (strides[old] != stride * left) return std::nullopt;
      left *= shape[old];
    }
    result[axis] = target[axis] == 1 ? 0 : stride;
    stride *= target[axis];
    left /= target[axis];
  }
  return result;
}

}  // namespace zerobind::fuse
