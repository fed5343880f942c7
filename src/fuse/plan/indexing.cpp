#include "fuse/plan/indexing.hpp"

namespace zerobind::fuse {
namespace {

Value with_indexed_term(Value value, Term term, Array array) {
  term.array = static_cast<int>(value.arrays.size());
  value.arrays.push_back(std::move(array));
  value.terms.push_back(term);
  return value;
}

bool stays_on_host(const Value* value) { return value->is_on_host() && !value->row_length; }

// The position in row-major order that each row of `indices` names among the first axes of `shape`.
Value flat_positions(Builder& builder, const Value& indices, const Dims& shape) {
  using enum Function;
  const auto number = [](std::int64_t value) { return host_integers({}, std::span(&value, 1)); };
  const Dims rows = without_last(indices.shape, 1);
  Value flat = broadcast(number(0), rows);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Value column = sliced(indices, rows.size(), static_cast<std::int64_t>(axis), 1);
    Value index = builder.cast(builder.reshape(column, rows), ElementType::int64);
    const Value size = number(shape[axis]);
    index = builder.apply(choose, builder.apply(less, index, number(0)), builder.apply(add, index, size), index);
    index = builder.apply(smaller, builder.apply(larger, index, number(0)), number(shape[axis] - 1));
    flat = builder.apply(add, builder.apply(multiply, flat, size), index);
  }
  return flat;
}

}  // namespace

Value gather(Builder& builder, Value& data, Value& indices, std::size_t axis) {
  const Dims before = part_of(data.shape, 0, axis);
  const Dims after = part_of(data.shape, axis + 1, data.rank());
  const Dims shape = with(with(before, indices.shape), after);
  check_shape(shape, data.type());
  const std::int64_t size = data.shape[axis];
  builder.store_unless_simple(data);
  builder.store_unless_simple(indices);
  if (indices.is_array() && indices.is_on_host() && indices.shape.product() == 1) {
    if (const std::int64_t index = integers_in(indices)[0]; index >= -size && index < size) {
      Value one = sliced(data, axis, index < 0 ? index + size : index, 1);
      return builder.reshape(one, shape);
    }
  }
  builder.store(data);
  constexpr std::size_t kMostArrays = 8;
  if (indices.arrays.size() > kMostArrays) builder.store(indices);
  Array array = data.arrays[0];
  array.pick_stride = array.strides[axis];
  array.pick_limit = size;
  array.strides = with(with(part_of(array.strides, 0, axis), filled(indices.rank(), 0)),
                       part_of(array.strides, axis + 1, data.rank()));
  const Value spread = broadcast(builder.reshape(indices, with(indices.shape, filled(after.size(), 1))), shape);
  return with_indexed_term(spread, {Function::pick, data.type(), {static_cast<int>(spread.terms.size()) - 1, -1, -1}},
                           array);
}

Value scatter_nd(Builder& builder, Value& data, Value& indices, Value& updates) {
  const auto depth = indices.rank() > 0 ? static_cast<std::size_t>(from_end(indices.shape, 1)) : kMaxRank + 1;
  if (depth > data.rank() ||
      updates.shape != with(without_last(indices.shape, 1), part_of(data.shape, depth, data.rank()))) {
    fail(Fault::input, "indices of ", indices.shape, " and updates of ", updates.shape, " do not suit shape ",
         data.shape);
  }
  const bool on_host =
      std::ranges::all_of(std::array{&data, &indices, &updates}, stays_on_host) && builder.suits_host(data.shape);
  Value result = builder.allocate(data.type(), data.shape, natural_order(data.rank()), on_host);
  builder.assign(result.arrays[0], data);
  if (data.shape.product() == 0) return result;
  builder.store(indices);
  builder.store(updates);
  const Dims indexed = part_of(data.shape, 0, depth);
  Value positions = flat_positions(builder, indices, indexed);
  if (positions.is_on_host()) builder.store(positions);
  Value writes =
      broadcast(builder.reshape(positions, with(positions.shape, filled(data.rank() - depth, 1))), updates.shape);
  const Term put{Function::put, data.type(), {static_cast<int>(writes.terms.size()) - 1, writes.absorb(updates), -1}};
  Array target = result.arrays[0];
  target.strides = with(filled(indices.rank() - 1, 0), part_of(target.strides, depth, data.rank()));
  target.pick_limit = indexed.product();
  target.pick_stride = data.shape.product() / target.pick_limit;
  builder.assign(std::nullopt, with_indexed_term(std::move(writes), put, target));
  return result;
}

Value concatenate(Builder& builder, std::span<Value* const> parts, std::size_t axis) {
  const Value& largest = **std::ranges::max_element(parts, {}, [](const Value* part) { return part->shape.product(); });
  Dims shape = parts[0]->shape;
  std::int64_t total = 0;
  for (const Value* part : parts) {
    if (part->rank() == shape.size()) total += shape[axis] = part->shape[axis];
    if (part->shape != shape) fail(Fault::input, "shapes ", parts[0]->shape, " and ", part->shape, " cannot be joined");
  }
  shape[axis] = total;
  if (shape == largest.shape) return largest;
  // Pictures keep their channels last.
  Dims order = order_of(largest);
  if (from_end(order, 1) == std::ssize(order) - 1) order = natural_order(shape.size());
  Value result = builder.allocate(largest.type(), shape, order,
                                  std::ranges::all_of(parts, stays_on_host) && builder.suits_host(shape));
  std::int64_t start = 0;
  for (const Value* part : parts) {
    builder.assign(sliced(result, axis, start, part->shape[axis]).arrays[0], *part);
    start += part->shape[axis];
  }
  return result;
}

}  // namespace zerobind::fuse
