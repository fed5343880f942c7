#include "fuse/plan/attention.hpp"

#include <bit>

#include "fuse/kernels/arguments.cuh"
#include "fuse/plan/deferred_product.hpp"
#include "fuse/plan/library_product.hpp"

namespace zerobind::fuse {

namespace {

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

}  // namespace

std::optional<Value> defer_scores(Builder& builder, const Value& left, const Value& right, const Dims& shape) {
  if (!Scores::suits(shape, from_end(left.shape, 1))) return std::nullopt;
  return defer<Scores>(builder, left, right, shape);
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

}  // namespace zerobind::fuse
