#include "fuse/plan/value.hpp"

namespace zerobind::fuse {
namespace {

Array with_rank(Array array, std::size_t rank) {
  if (array.strides.size() < rank) array.strides = with(filled(rank - array.strides.size(), 0), array.strides);
  return array;
}

template <class Item>
int add_once(std::vector<Item>& items, Item item) {
  const auto position = static_cast<int>(std::ranges::find(items, item) - items.begin());
  if (position == std::ssize(items)) items.push_back(std::move(item));
  return position;
}

}  // namespace

Value Value::of(Array array, const Dims& shape) {
  const Term load{Function::load, array.type, {-1, -1, -1}, 0};
  Value value{shape, {}, {load}};
  value.arrays.push_back(std::move(array));
  return value;
}

bool Value::has_deferred_work() const {
  return std::ranges::any_of(arrays, [](const Array& array) { return array.buffer->deferred != nullptr; });
}

bool Value::reads(const Buffer& buffer) const {
  return std::ranges::any_of(arrays, [&](const Array& array) { return array.buffer.get() == &buffer; });
}

Dims Value::space() const {
  Dims sizes = shape;
  if (row_length) sizes[rank() - 1] = *row_length;
  return sizes;
}

int Value::absorb(const Value& other) {
  if (terms.empty()) {
    for (const Array& array : other.arrays) arrays.push_back(with_rank(array, rank()));
    terms.assign(other.terms.begin(), other.terms.end());
    return static_cast<int>(terms.size()) - 1;
  }
  std::vector<int> places;
  places.reserve(other.terms.size());
  for (Term term : other.terms) {
    if (term.array >= 0)
      term.array = add_once(arrays, with_rank(other.arrays[static_cast<std::size_t>(term.array)], rank()));
    for (int& operand : term.operands) operand = operand < 0 ? operand : places[static_cast<std::size_t>(operand)];
    places.push_back(add_once(terms, term));
  }
  return places.back();
}

bool is_real(ElementType type) {
  return type == ElementType::float32 || type == ElementType::float16 || type == ElementType::bfloat16;
}

bool can_hold(ElementType type) {
  using enum ElementType;
  return is_real(type) || type == int64 || type == int32 || type == uint8 || type == boolean;
}

bool is_whole(const Array& array, const Dims& shape) {
  return array.offset == 0 && array.strides == strides_in_order(shape, natural_order(shape.size())) &&
         static_cast<std::size_t>(shape.product()) * size_of(array.type) == array.buffer->bytes;
}

void round_as_stored(Value& value) {
  if (size_of(value.type()) == 2 && value.terms.back().function != Function::cast) {
    value.terms.push_back({Function::cast, value.type(), {static_cast<int>(value.terms.size()) - 1, -1, -1}});
  }
}

Value transposed(Value value, const Dims& order) {
  value.shape = permuted(value.shape, order);
  for (Array& array : value.arrays) array.strides = permuted(array.strides, order);
  return value;
}

Value sliced(Value value, std::size_t axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  value.shape[axis] = count;
  for (Array& array : value.arrays) {
    if (count > 0) array.offset += start * array.strides[axis];
    array.strides[axis] *= count > 1 ? step : 0;
  }
  return value;
}

Value broadcast(Value value, const Dims& shape) {
  for (Array& array : value.arrays) array = with_rank(std::move(array), shape.size());
  value.shape = shape;
  return value;
}

std::optional<Value> reshaped_in_place(Value value, const Dims& shape) {
  if (value.row_length && (shape.size() == 0 || shape[shape.size() - 1] != value.shape[value.rank() - 1]))
    return std::nullopt;
  const Dims old = value.space();
  value.shape = shape;
  const Dims target = value.space();
  if (old.product() != target.product()) return std::nullopt;
  for (Array& array : value.arrays) {
    const auto strides = reshape_strides(old, array.strides, target);
    if (!strides) return std::nullopt;
    array.strides = *strides;
  }
  return value;
}

}  // namespace zerobind::fuse
