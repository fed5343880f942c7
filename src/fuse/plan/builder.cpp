#include "fuse/plan/builder.hpp"

#include <bit>
#include <utility>

#include "fuse/kernels/arguments.cuh"

namespace zerobind::fuse {
namespace {

// Bounds on what one kernel takes, which keep its arguments under 4 KiB and its compilation short.
constexpr std::size_t kMostArrays = 20;
constexpr std::size_t kMostTerms = 60;
constexpr std::int64_t kMostReductions = 4;
constexpr std::int64_t kMostThreads = std::int64_t{1} << 31;

std::int64_t count_reductions(const Value& value) { return std::ranges::count_if(value.terms, &Term::is_reduction); }

// Axes that have no stride stay where they are.
Dims order_by(const Dims& strides) {
  const auto stride = [&](std::int64_t axis) { return std::abs(strides[static_cast<std::size_t>(axis)]); };
  Dims order = natural_order(strides.size());
  std::vector<std::int64_t> moving;
  std::ranges::copy_if(order, std::back_inserter(moving), stride);
  std::ranges::sort(moving, {}, [&](std::int64_t axis) { return std::pair(-stride(axis), axis); });
  for (std::size_t axis = 0, next = 0; axis < order.size(); ++axis)
    order[axis] = strides[axis] != 0 ? moving[next++] : order[axis];
  return order;
}

// The one with the most elements of its own.
const Array& largest_array(const Value& value, const Dims& sizes) {
  return *std::ranges::max_element(value.arrays, {}, [&](const Array& array) {
    std::int64_t elements = 1;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) elements *= array.strides[axis] != 0 ? sizes[axis] : 1;
    return elements;
  });
}

// The axis to cut, if the loop has too many axes or too many threads for one launch.
std::optional<std::size_t> axis_to_split(const Dims& sizes, std::size_t splittable, std::int64_t threads) {
  const auto first = sizes.begin();
  if (sizes.size() > kMaxOuterAxes + 1) return std::min_element(first, sizes.end() - 1) - first;
  return threads >= kMostThreads ? std::optional(std::max_element(first, first + splittable) - first) : std::nullopt;
}

// A product is not computed twice, and all reductions are over the result's own rows.
bool lies_over(const Value& operand, const Value& result) {
  if (!operand.row_length) return operand.shape.product() == result.shape.product();
  const std::int64_t last = from_end(result.shape, 1);
  return without_last(operand.shape, 1).product() == without_last(result.shape, 1).product() &&
         (last == 1 || last == operand.row_length) && (!result.row_length || result.row_length == operand.row_length);
}

bool is_comparison(Function function) { return function >= Function::equal && function <= Function::is_nan; }

}  // namespace

Dims order_of(const Value& value) { return order_by(largest_array(value, value.space()).strides); }

bool Builder::suits_host(const Dims& shape) const {
  constexpr std::int64_t kFewElements = 1024;
  return keeps_on_host_ || shape.product() <= kFewElements;
}

Value Builder::allocate(ElementType type, const Dims& shape, const Dims& order, bool on_host) const {
  check_shape(shape, type);
  const auto bytes = static_cast<std::size_t>(shape.product()) * size_of(type);
  auto buffer =
      on_host ? host_value(type, shape, {}).arrays[0].buffer : std::make_shared<Buffer>(Buffer::Kind::scratch, bytes);
  return Value::of({std::move(buffer), type, 0, strides_in_order(shape, order)}, shape);
}

void Builder::schedule_deferred(const Value& value, const Buffer* except) {
  for (const Array& array : value.arrays) {
    if (array.buffer.get() == except) continue;
    if (const auto work = std::exchange(array.buffer->deferred, nullptr)) work->schedule_alone(*this);
  }
}

void Builder::assign(const std::optional<Array>& to, const Value& value) {
  if (value.shape.product() == 0) return;
  if ((to ? *to : value.arrays[static_cast<std::size_t>(value.terms.back().array)]).is_on_host()) {
    return evaluate_on_host(to ? &*to : nullptr, value);
  }
  for (const Array& array : value.arrays) {
    const auto work = array.buffer->deferred;
    const auto shares_buffer = [&](const Array& other) { return other.buffer == array.buffer; };
    if (!work || !to || value.row_length || array.pick_limit >= 0 ||
        std::ranges::count_if(value.arrays, shares_buffer) > 1)
      continue;
    if (work->schedule_with(*this, value, array, *to)) return;
  }
  schedule_deferred(value);
  Loop loop(value.rank() > 0 ? value : broadcast(value, {1}), to);
  if (loop.to && value.rank() == 0) loop.to->strides = {0};
  if (value.row_length) return add_rows(std::move(loop));
  if (loop.to) loop.reorder(order_by(loop.to->strides));
  add_map(std::move(loop));
}

void Builder::add_map(Loop loop) {
  loop.merge_axes(loop.sizes.size());
  const std::size_t inner = loop.sizes.size() - 1;
  const std::int64_t length = loop.sizes[inner];
  MapShape shape{0, 1};
  const Dims strides = largest_array(loop.value, loop.sizes).strides;
  if (const auto* dense = std::ranges::find(strides, 1); dense < strides.end() - 1 && strides[inner] != 0) {
    Dims order = natural_order(inner + 1);
    std::rotate(order.data() + (dense - strides.begin()), order.data() + (dense - strides.begin()) + 1,
                order.data() + inner);
    loop.reorder(order);
    shape.rows_together = 8;
  }
  const std::size_t rows = round_up(static_cast<std::size_t>(loop.sizes.product() / length), shape.rows_together);
  const std::size_t threads = rows * (round_up(static_cast<std::size_t>(length), kPack) / kPack);
  if (const auto axis = axis_to_split(loop.sizes, inner + 1, std::max(static_cast<std::int64_t>(threads), length))) {
    for (Loop& half : loop.halves(*axis)) add_map(std::move(half));
    return;
  }
  shape.blocks = static_cast<unsigned>(round_up(threads, kThreads) / kThreads);
  TaskWriter writer(shape);
  writer.finish(schedule_, "map.cuh", spell("Map<", writer.add(std::move(loop)), ">"), true);
}

void Builder::add_rows(Loop loop) {
  loop.merge_axes(loop.sizes.size() - 1);
  const std::size_t inner = loop.sizes.size() - 1;
  const std::int64_t length = loop.sizes[inner];
  const std::int64_t rows = without_last(loop.sizes, 1).product();
  if (length >= kMostThreads) fail(Fault::input, "a reduction over ", length, " elements is past the limit of 2^31");
  if (const auto axis = axis_to_split(loop.sizes, inner, rows)) {
    for (Loop& half : loop.halves(*axis)) add_rows(std::move(half));
    return;
  }
  // Many rows are bound by instructions, so a thread takes several packs. A few are bound by latency.
  constexpr std::int64_t kMostPacks = 4;
  constexpr std::size_t kMostHeldArrays = 7;
  const std::int64_t packs = (length + kPack - 1) / kPack;
  const std::int64_t wanted = packs > kThreads || rows * packs > 256 * kThreads ? kMostPacks : 1;
  const bool lie_side_by_side =
      std::abs(largest_array(loop.value, loop.sizes).strides[inner]) > 1 && rows >= 64 * length;
  const unsigned team =
      lie_side_by_side ? 1 : std::min(std::bit_ceil(static_cast<unsigned>((packs + wanted - 1) / wanted)), kThreads);
  const auto is_read = [](const Array& array) { return !array.is_on_host(); };
  const bool fits =
      packs <= team * wanted &&
      (wanted == 1 || std::cmp_less_equal(std::ranges::count_if(loop.value.arrays, is_read), kMostHeldArrays));
  const std::int64_t rows_in_block = kThreads / team;
  TaskWriter writer(RowsShape{static_cast<unsigned>((rows + rows_in_block - 1) / rows_in_block), team});
  const char* keeps_columns = loop.value.has_one_value_in_each_row() ? ", false>" : ", true>";
  writer.finish(schedule_, "rows.cuh",
                spell("Rows<", writer.add(std::move(loop)), ", ", fits ? wanted : 0, keeps_columns), false);
}

void Builder::replace_with_copy(Value& value, const Dims& order) {
  const bool on_host = value.is_on_host() && !value.row_length && suits_host(value.shape);
  Value copy = allocate(value.type(), value.shape, order, on_host);
  assign(copy.arrays[0], value);
  value = std::move(copy);
}

void Builder::store(Value& value) {
  if (value.is_array() && value.arrays[0].type == value.type()) return schedule_deferred(value);
  replace_with_copy(value, value.has_one_value_in_each_row() ? natural_order(value.rank()) : order_of(value));
}

void Builder::store(Value& value, const Dims& order) {
  constexpr std::int64_t kAlignment = 16;
  const Array& array = value.arrays[0];
  if (value.is_array() && array.type == value.type() && array.byte_offset() % kAlignment == 0 &&
      array.strides == strides_in_order(value.shape, order)) {
    return schedule_deferred(value);
  }
  replace_with_copy(value, order);
}

void Builder::store_unless_simple(Value& value) {
  if (!value.is_simple()) store(value);
}

Value Builder::apply(Function function, std::span<const Value* const> given) {
  Value result{given[0]->shape, {}, {}};
  for (const Value* operand : given.subspan(1)) result.shape = broadcast_shapes(result.shape, operand->shape);
  const bool is_sharp = function == Function::cast || is_comparison(function) || function == Function::round_down ||
                        function == Function::round_up;
  result.arrays.reserve(given[0]->arrays.size() + given.back()->arrays.size());
  result.terms.reserve(given[0]->terms.size() + given.back()->terms.size() + 1);
  Term term{function, is_comparison(function) ? ElementType::boolean : given.back()->type()};
  // An operand is copied only if it has to change.
  std::array<const Value*, kMostOperands> places{};
  std::array<std::optional<Value>, kMostOperands> copies;
  const std::span operands(places.begin(), std::ranges::copy(given, places.begin()).out);
  const auto own = [&](std::size_t i) -> Value& {
    if (!copies[i]) operands[i] = &copies[i].emplace(*given[i]);
    return *copies[i];
  };
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]->is_simple() && !lies_over(*operands[i], result)) store(own(i));
    // A launch finishes only one product.
    const auto is_another = [&](const Array& array) { return array.buffer->deferred && !result.reads(*array.buffer); };
    if (result.has_deferred_work() && std::ranges::any_of(operands[i]->arrays, is_another)) store(own(i));
    // Between 16-bit operators we keep float's precision, but a comparison must see what ORT's would.
    if (is_sharp && !operands[i]->is_array()) round_as_stored(own(i));
    if (operands[i]->row_length) result.row_length = operands[i]->row_length;
    term.operands[i] = result.absorb(*operands[i]);
  }
  if (result.arrays.size() > kMostArrays || result.terms.size() > kMostTerms ||
      count_reductions(result) > kMostReductions) {
    const auto longest = std::ranges::max_element(operands, {}, [](const Value* one) { return one->terms.size(); });
    store(own(static_cast<std::size_t>(longest - operands.begin())));
    return apply(function, operands);
  }
  result.terms.push_back(term);
  return result;
}

Value Builder::cast(const Value& value, ElementType type) {
  if (value.type() == type) return value;
  Value result = apply(Function::cast, value);
  result.terms.back().type = type;
  return result;
}

// One block for a whole row would leave the GPU idle, so parts of it are reduced first.
Value Builder::reduce_long_rows(Function function, Value value) {
  constexpr std::int64_t kPart = 4096;
  const std::size_t last = value.rank() - 1;
  const std::int64_t length = value.shape[last];
  store_unless_simple(value);
  Value whole_parts = sliced(value, last, 0, length / kPart * kPart);
  Dims shape = value.shape;
  shape[last] = length / kPart;
  Dims split = shape;
  split.push_back(kPart);
  Value parts = reduce(function, reshape(whole_parts, split));
  store(parts);
  Value total = reduce(function, reshape(parts, shape));
  if (length % kPart == 0) return total;
  const Value rest = reduce(function, sliced(std::move(value), last, length / kPart * kPart, length % kPart));
  return apply(function == Function::sum ? Function::add : Function::larger, total, rest);
}

Value Builder::reduce(Function function, Value value) {
  const std::size_t last = value.rank() - 1;
  const std::int64_t length = value.shape[last];
  if (length == 1) return value;
  if (length > (1 << 16) && value.shape.product() / length < 256 && value.rank() < kMaxRank)
    return reduce_long_rows(function, std::move(value));
  if (value.terms.size() >= kMostTerms || count_reductions(value) >= kMostReductions) store(value);
  value.terms.push_back({function, value.type(), {static_cast<int>(value.terms.size()) - 1, -1, -1}});
  value.row_length = length;
  value.shape[last] = 1;
  return value;
}

Value Builder::reshape(Value& value, const Dims& shape) {
  check_shape(shape, value.type());
  if (shape.product() != value.shape.product()) fail(Fault::input, "shape ", value.shape, " cannot become ", shape);
  // A product can take on an expression only over its own columns.
  if (value.has_deferred_work() &&
      (shape.size() == 0 || value.rank() == 0 || from_end(shape, 1) != from_end(value.shape, 1)))
    store(value);
  if (auto same = reshaped_in_place(value, shape)) return std::move(*same);
  store(value, natural_order(value.rank()));
  return *reshaped_in_place(value, shape);
}

}  // namespace zerobind::fuse
