#include "fuse/plan/products.hpp"

#include <bit>

#include "fuse/kernels/arguments.cuh"

namespace zerobind::fuse {
namespace {

// cuBLAS takes evenly spaced matrices, each with dense rows or dense columns.
std::optional<Gemm::Layout> find_layout(const Value& value) {
  const std::int64_t rows = from_end(value.shape, 2);
  const std::int64_t columns = from_end(value.shape, 1);
  const auto strides =
      reshape_strides(value.shape, value.arrays[0].strides, {without_last(value.shape, 2).product(), rows, columns});
  if (!value.is_array() || !strides || (*strides)[0] < 0) return std::nullopt;
  for (const bool is_transposed : {false, true}) {
    const auto [lines, length] = is_transposed ? std::pair(columns, rows) : std::pair(rows, columns);
    const std::int64_t pitch = lines == 1 ? length : (*strides)[is_transposed ? 2 : 1];
    if ((length == 1 || (*strides)[is_transposed ? 1 : 2] == 1) && pitch >= length)
      return Gemm::Layout{pitch, (*strides)[0], is_transposed};
  }
  return std::nullopt;
}

Gemm::Layout lay_out(Builder& builder, Value& value) {
  if (!find_layout(value)) {
    const bool has_dense_columns = from_end(order_of(value), 1) == std::ssize(value.shape) - 2;
    builder.store(value, has_dense_columns ? swapping_last_axes(value.rank()) : natural_order(value.rank()));
  }
  builder.schedule_deferred(value);
  return *find_layout(value);
}

void schedule_gemm(Builder& builder, Value left, Value right, const Array& to) {
  const std::int64_t rows = from_end(left.shape, 2);
  const std::int64_t columns = from_end(right.shape, 1);
  // On less work, the lower precision saves no time.
  const bool allows_tf32 = builder.abilities().allows_tf32 && left.shape.product() * columns > 1 << 20;
  const Gemm gemm{left.type(),
                  left.type(),
                  allows_tf32,
                  without_last(left.shape, 2).product(),
                  rows,
                  columns,
                  from_end(left.shape, 1),
                  lay_out(builder, left),
                  lay_out(builder, right),
                  {columns, rows * columns}};
  const Array& a = left.arrays[0];
  const Array& b = right.arrays[0];
  builder.schedule().add(GemmStep{gemm, {{Address::of(a), Address::of(b), Address::of(to)}}}, {a.buffer, b.buffer},
                         {to.buffer});
}

class DeferredProduct : public Deferred {
 public:
  DeferredProduct(Value first, Value second, const Value& product)
      : left(std::move(first)), right(std::move(second)), shape(product.shape), buffer_(product.arrays[0].buffer) {}

  Value result() const {
    return Value::of({buffer_.lock(), left.type(), 0, strides_in_order(shape, natural_order(shape.size()))}, shape);
  }

  Value left;
  Value right;
  Dims shape;

 private:
  std::weak_ptr<Buffer> buffer_;
};

// Two arrays with two axes, for a kernel of our own. Past these sizes, cuBLAS's extra launches cease to count.
class SmallProduct final : public DeferredProduct {
 public:
  using DeferredProduct::DeferredProduct;

  static bool suits(const Abilities& abilities, const Value& a, const Value& b) {
    return is_thin(a, b) || suits_tiles(abilities, a, b);
  }

  // The weights are all that there is to read.
  static bool is_thin(const Value& a, const Value& b) {
    const std::int64_t rows = a.shape[0];
    const std::int64_t weights = b.shape.product();
    return (rows <= 8 && weights <= (8 << 20) && b.shape[0] <= 16384) || (rows <= 256 && rows * weights <= (1 << 20));
  }

  static bool suits_tiles(const Abilities& abilities, const Value& a, const Value& b) {
    const bool is_wide = a.type() == ElementType::float32;
    return abilities.has_tf32_instructions && (abilities.allows_tf32 || !is_wide) && a.shape[0] <= 128 &&
           b.shape[0] <= 4096 && a.shape[0] * b.shape.product() <= (is_wide ? 80 << 20 : 40 << 20) &&
           b.shape[0] % kPack == 0 && b.shape[1] % kPack == 0 && has_aligned_packs(a.arrays[0], 1) &&
           has_aligned_packs(b.arrays[0], 1);
  }

  void schedule_alone(Builder& builder) const override {
    const Value all = result();
    schedule_with(builder, all, all.arrays[0], all.arrays[0]);
  }

  bool schedule_with(Builder& builder, const Value& value, const Array& product, const Array& to) const override {
    if (value.rank() == 0 || value.rank() > kMaxOuterAxes + 1 || from_end(value.shape, 1) != shape[1] ||
        !is_whole(product, value.shape))
      return false;
    builder.schedule_deferred(value, product.buffer.get());
    const Array& a = left.arrays[0];
    const Array& b = right.arrays[0];
    const auto element = static_cast<std::int64_t>(size_of(a.type));
    const bool is_tiled = !is_thin(left, right);
    const std::int64_t rows_together = is_tiled ? ProductShape::kTileRows : (shape[0] == 1 ? 1 : 4);
    const bool has_dense_columns = b.strides[0] == 1 && left.shape[1] >= kWarp;
    // As wide as still gives most SMs a block.
    const auto lanes = std::clamp<unsigned>(std::bit_floor(static_cast<unsigned>(shape[1]) / (96 * kPack)), 2,
                                            ProductShape::kMaxLanes);
    const std::int64_t width =
        is_tiled ? ProductShape::kTileColumns : (has_dense_columns ? kThreads / kWarp : lanes * kPack);
    const std::int64_t column_blocks = (shape[1] + width - 1) / width;
    TaskWriter writer(
        ProductShape{static_cast<unsigned>((shape[0] + rows_together - 1) / rows_together * column_blocks),
                     static_cast<unsigned>(left.shape[1]),
                     has_dense_columns ? 0 : lanes,
                     static_cast<unsigned>(column_blocks),
                     has_aligned_packs(a, 1) ? 1 : 0,
                     has_aligned_packs(b, has_dense_columns ? 0 : 1) ? 1 : 0,
                     {nullptr, a.strides[0] * element, a.strides[1] * element},
                     {nullptr, b.strides[0] * element, b.strides[1] * element}});
    writer.read(offsetof(ProductShape, left), a);
    writer.read(offsetof(ProductShape, right), b);
    Loop loop(value, to);
    loop.merge_axes(value.rank() - 1);
    const std::string epilogue = writer.add(std::move(loop), 1, product.buffer.get());
    const std::string kernel =
        is_tiled ? spell("Tile<", stored_name(a.type)) : spell("Product<", stored_name(a.type), ", ", rows_together);
    writer.finish(builder.schedule(), is_tiled ? "tile.cuh" : "product.cuh", spell(kernel, ", ", epilogue, ">"), true);
    return true;
  }
};

// A batch of products that may turn out to be an attention's scores.
class Scores final : public DeferredProduct {
 public:
  using DeferredProduct::DeferredProduct;

  // Each query reads all its keys, which only pays for one query or for little work.
  static bool suits(const Dims& shape, std::int64_t depth) {
    return shape.size() <= kMaxOuterAxes + 1 && from_end(shape, 1) <= AttentionShape::kMaxKeys &&
           depth <= AttentionShape::kMaxWidth &&
           shape.product() * depth <= (from_end(shape, 2) == 1 ? 1 << 30 : 6 << 20);
  }

  void schedule_alone(Builder& builder) const override { schedule_gemm(builder, left, right, result().arrays[0]); }
  bool schedule_with(Builder& /*builder*/, const Value& /*value*/, const Array& /*product*/,
                     const Array& /*to*/) const override {
    return false;
  }
};

// Lets each query see the whole of the matrix.
Value repeated_for_each_query(Value matrix, std::int64_t queries) {
  const auto widened = [&](const Dims& values, std::int64_t added) {
    return with(without_last(values, 2), {added, from_end(values, 2), from_end(values, 1)});
  };
  for (Array& array : matrix.arrays) array.strides = widened(array.strides, 0);
  matrix.shape = widened(matrix.shape, queries);
  return matrix;
}

std::optional<Value> attend(Builder& builder, const Value& weights, Value values, const Dims& shape) {
  const auto holds_scores = [](const Array& array) {
    return dynamic_cast<const Scores*>(array.buffer->deferred.get()) != nullptr;
  };
  const auto given = std::ranges::find_if(weights.arrays, holds_scores);
  if (std::ranges::count_if(weights.arrays, holds_scores) != 1 || from_end(shape, 1) > AttentionShape::kMaxWidth)
    return std::nullopt;
  const auto scores = std::static_pointer_cast<const Scores>(given->buffer->deferred);
  constexpr std::size_t kMostArrays = 36;
  if (weights.space() != scores->shape || weights.shape != scores->shape || !is_whole(*given, weights.shape) ||
      scores->left.arrays.size() + scores->right.arrays.size() + weights.arrays.size() + values.arrays.size() >
          kMostArrays) {
    return std::nullopt;
  }
  builder.schedule_deferred(weights, given->buffer.get());
  // Heads are joined next, which is free if they already lie within each query.
  Value result =
      builder.allocate(weights.type(), shape, shape.size() == 4 ? Dims{0, 2, 1, 3} : natural_order(shape.size()));
  const std::int64_t queries = from_end(shape, 2);
  Array to = result.arrays[0];
  to.strides = with(without_last(to.strides, 1), {0, from_end(to.strides, 1)});
  const auto threads_for = [](std::int64_t elements, std::int64_t each) {
    return std::bit_ceil(static_cast<unsigned>((elements + each - 1) / each));
  };
  const auto rows = static_cast<unsigned>(without_last(shape, 1).product());
  const std::int64_t keys = from_end(weights.shape, 1);
  // As large as still lets all blocks run at once, and with room for the scores.
  const unsigned team = std::clamp(std::bit_floor(256 * kThreads / rows),
                                   std::max(threads_for(keys, AttentionShape::kMaxKeys / kThreads), kWarp), kThreads);
  TaskWriter writer(AttentionShape{(rows + kThreads / team - 1) / (kThreads / team), team,
                                   threads_for(from_end(scores->left.shape, 1), kPack),
                                   threads_for(from_end(shape, 1), kPack)});
  const auto add = [&](Value value, std::size_t inner_axes, std::optional<Array> destination = std::nullopt) {
    if (!value.is_array()) round_as_stored(value);
    Loop loop(std::move(value), std::move(destination));
    loop.merge_axes(loop.sizes.size() - inner_axes);
    return writer.add(std::move(loop), inner_axes, given->buffer.get());
  };
  const std::array parts{
      add(scores->left, 1),
      add(repeated_for_each_query(transposed(scores->right, swapping_last_axes(shape.size())), queries), 2),
      add(weights, 1), add(repeated_for_each_query(std::move(values), queries), 2, to)};
  writer.finish(builder.schedule(), "attention.cuh",
                spell("Attention<", parts[0], ", ", parts[1], ", ", parts[2], ", ", parts[3],
                      keys <= team * kPack ? ", 1>" : ", 0>"),
                false);
  return result;
}

template <class Work>
Value defer(Builder& builder, Value left, Value right, const Dims& shape) {
  Value result = builder.allocate(left.type(), shape, natural_order(shape.size()));
  result.arrays[0].buffer->deferred = std::make_shared<Work>(std::move(left), std::move(right), result);
  return result;
}

Value multiply_now(Builder& builder, Value left, Value right, const Dims& shape) {
  Value result = builder.allocate(left.type(), shape, natural_order(shape.size()));
  schedule_gemm(builder, std::move(left), std::move(right), result.arrays[0]);
  return result;
}

// Every row of `left` meets the same matrix.
Value multiply_rows(Builder& builder, Value& left, Value& right, const Dims& shape) {
  const std::int64_t rows = without_last(shape, 1).product();
  const std::int64_t depth = from_end(left.shape, 1);
  const std::int64_t columns = from_end(shape, 1);
  if (!left.is_array()) builder.store(left, natural_order(left.rank()));
  builder.store(left);
  builder.store(right);
  Value a = builder.reshape(left, {rows, depth});
  Value b = builder.reshape(right, {depth, columns});
  return SmallProduct::suits(builder.abilities(), a, b)
             ? defer<SmallProduct>(builder, std::move(a), std::move(b), {rows, columns})
             : multiply_now(builder, std::move(a), std::move(b), {rows, columns});
}

Value multiply_batches(Builder& builder, Value& left, Value& right, const Dims& shape) {
  const auto spread = [&](const Value& value) {
    return broadcast(value, with(without_last(shape, 2), {from_end(value.shape, 2), from_end(value.shape, 1)}));
  };
  builder.store_unless_simple(right);
  if (left.rank() == shape.size() && without_last(left.shape, 1) == without_last(shape, 1)) {
    if (auto attended = attend(builder, left, spread(right), shape)) return std::move(*attended);
  }
  if (left.row_length) builder.store(left, natural_order(left.rank()));
  builder.store_unless_simple(left);
  return Scores::suits(shape, from_end(left.shape, 1)) ? defer<Scores>(builder, spread(left), spread(right), shape)
                                                       : multiply_now(builder, spread(left), spread(right), shape);
}

}  // namespace

Value multiply_matrices(Builder& builder, Value& left, Value& right) {
  const auto refuse = [&] { fail(Fault::input, "shapes ", left.shape, " and ", right.shape, " cannot be multiplied"); };
  if (left.rank() == 0 || right.rank() == 0) refuse();
  if (left.rank() == 1 || right.rank() == 1) {
    Value a = builder.reshape(left, left.rank() == 1 ? Dims{1, left.shape[0]} : left.shape);
    Value b = builder.reshape(right, right.rank() == 1 ? Dims{right.shape[0], 1} : right.shape);
    Value product = multiply_matrices(builder, a, b);
    Dims shape = without_last(product.shape, 2);
    if (left.rank() > 1) shape.push_back(from_end(product.shape, 2));
    if (right.rank() > 1) shape.push_back(from_end(product.shape, 1));
    return builder.reshape(product, shape);
  }
  if (from_end(left.shape, 1) != from_end(right.shape, 2)) refuse();
  const Dims batch = broadcast_shapes(without_last(left.shape, 2), without_last(right.shape, 2));
  const Dims shape = with(batch, {from_end(left.shape, 2), from_end(right.shape, 1)});
  if (shape.product() == 0 || from_end(left.shape, 1) == 0) return broadcast(host_number(left.type(), 0), shape);
  if (without_last(right.shape, 2).product() > 1) return multiply_batches(builder, left, right, shape);
  Value product = multiply_rows(builder, left, right, shape);
  return builder.reshape(product, shape);
}

}  // namespace zerobind::fuse
