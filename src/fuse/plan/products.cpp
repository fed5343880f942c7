#include "fuse/plan/products.hpp"

#include "fuse/plan/attention.hpp"
#include "fuse/plan/library_product.hpp"
#include "fuse/plan/small_product.hpp"

namespace zerobind::fuse {
namespace {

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
  if (auto small = multiply_if_small(builder, a, b)) return std::move(*small);
  return multiply_now(builder, std::move(a), std::move(b), {rows, columns});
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
  Value a = spread(left);
  Value b = spread(right);
  if (auto scores = defer_scores(builder, a, b, shape)) return std::move(*scores);
  return multiply_now(builder, std::move(a), std::move(b), shape);
}

}  // namespace

Value multiply_matrices(Builder& builder, Value& left, Value& right) {
  check_factors(left.shape, right.shape);
  const Dims shape = product_shape(left.shape, right.shape);
  if (left.rank() == 1 || right.rank() == 1) {
    Value a = builder.reshape(left, left.rank() == 1 ? Dims{1, left.shape[0]} : left.shape);
    Value b = builder.reshape(right, right.rank() == 1 ? Dims{right.shape[0], 1} : right.shape);
    Value product = multiply_matrices(builder, a, b);
    return builder.reshape(product, shape);
  }
  if (shape.product() == 0 || from_end(left.shape, 1) == 0) return broadcast(host_number(left.type(), 0), shape);
  if (without_last(right.shape, 2).product() > 1) return multiply_batches(builder, left, right, shape);
  Value product = multiply_rows(builder, left, right, shape);
  return builder.reshape(product, shape);
}

}  // namespace zerobind::fuse
