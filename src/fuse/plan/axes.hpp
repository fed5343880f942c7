// Arithmetic on shapes, strides and orders of axes.
#pragma once

#include <optional>

#include "base/dims.hpp"

namespace zerobind::fuse {

inline std::int64_t from_end(const Dims& values, std::size_t place) { return values[values.size() - place]; }
inline Dims part_of(const Dims& values, std::size_t begin, std::size_t end) {
  return Dims(std::span(values.data() + begin, end - begin));
}
inline Dims without_last(const Dims& values, std::size_t count) { return part_of(values, 0, values.size() - count); }
// The axes before the matrices.
inline Dims batch_of(const Dims& shape) { return without_last(shape, std::min<std::size_t>(shape.size(), 2)); }
Dims with(Dims values, const Dims& more);
Dims filled(std::size_t rank, std::int64_t value);

// Orders list the axes from the slowest to the fastest.
Dims natural_order(std::size_t rank);
Dims swapping_last_axes(std::size_t rank);
Dims permuted(const Dims& values, const Dims& order);
Dims strides_in_order(const Dims& shape, const Dims& order);
Dims broadcast_shapes(const Dims& a, const Dims& b);
// By MatMul's rules, where a vector is a row on the left and a column on the right.
void check_factors(const Dims& left, const Dims& right);
Dims product_shape(const Dims& left, const Dims& right);
// Nothing if the elements would have to move.
std::optional<Dims> reshape_strides(const Dims& shape, const Dims& strides, const Dims& target);

}  // namespace zerobind::fuse
