#include "fuse/plan/library_product.hpp"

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

}  // namespace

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

}  // namespace zerobind::fuse
