#include "fuse/batched_product.hpp"

#include "fuse/gemm.hpp"
#include "fuse/plan/axes.hpp"

namespace zerobind::fuse {
namespace {

// The elements between an array's matrices along each axis of `batch`.
Dims steps_over(const Dims& batch, const Dims& own_batch, std::int64_t matrix) {
  const Dims shape = with(filled(batch.size() - own_batch.size(), 1), own_batch);
  Dims steps = strides_in_order(shape, natural_order(shape.size()));
  for (std::size_t axis = 0; axis < steps.size(); ++axis) steps[axis] *= matrix;
  return steps;
}

void multiply(ort::OperatorCall& call, bool allows_tf32) {
  const View left = call.input(0);
  const View right = call.input(1);
  check_factors(left.shape, right.shape);
  const View result = call.output(0, product_shape(left.shape, right.shape));
  const std::int64_t depth = from_end(left.shape, 1);
  if (depth == 0 || result.bytes() == 0) return call.device().fill(result.data, result.bytes(), 0, call.stream());

  const std::int64_t rows = left.shape.size() > 1 ? from_end(left.shape, 2) : 1;
  const std::int64_t columns = right.shape.size() > 1 ? from_end(right.shape, 1) : 1;
  const Dims batch = broadcast_shapes(batch_of(left.shape), batch_of(right.shape));
  const Dims left_steps = steps_over(batch, batch_of(left.shape), rows * depth);
  const Dims right_steps = steps_over(batch, batch_of(right.shape), depth * columns);
  // One call of cuBLAS takes the last axes, as far as both sides' matrices are evenly spaced over them.
  const auto merged = [&](const Dims& steps, std::size_t first) {
    const Dims inner = part_of(batch, first, batch.size());
    return reshape_strides(inner, part_of(steps, first, batch.size()), {inner.product()});
  };
  std::size_t outer = 0;
  while (!merged(left_steps, outer) || !merged(right_steps, outer)) ++outer;
  const Gemm gemm{left.type,
                  left.type,
                  allows_tf32,
                  part_of(batch, outer, batch.size()).product(),
                  rows,
                  columns,
                  depth,
                  {depth, (*merged(left_steps, outer))[0]},
                  {columns, (*merged(right_steps, outer))[0]},
                  {columns, rows * columns}};
  const Dims result_steps = steps_over(batch, batch, rows * columns);
  for (std::int64_t part = 0; part < batch.product() / gemm.count; ++part) {
    const auto start = [&](const View& view, const Dims& steps) {
      std::int64_t offset = 0;
      std::int64_t rest = part;
      for (std::size_t axis = outer; axis-- > 0; rest /= batch[axis]) offset += rest % batch[axis] * steps[axis];
      return view.data + static_cast<std::size_t>(offset) * size_of(view.type);
    };
    gemm.run(call.cublas_handle(), start(left, left_steps), start(right, right_steps), start(result, result_steps));
  }
}

// An unknown size may turn out to be 1, so it shows in the result only where the other side's is 1 or missing.
Dims infer_shape(std::span<const Dims> inputs) {
  const auto product_of = [&](auto size_for) {
    std::array shapes{inputs[0], inputs[1]};
    for (Dims& shape : shapes) std::ranges::transform(shape, shape.data(), size_for);
    return product_shape(shapes[0], shapes[1]);
  };
  Dims shape = product_of([](std::int64_t size) { return size < 0 ? 1 : size; });
  const Dims unknown = product_of([](std::int64_t size) -> std::int64_t { return size < 0 ? 0 : 1; });
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 && unknown[axis] == 0) shape[axis] = -1;
  }
  return shape;
}

}  // namespace

ort::Operator make_batched_product(ElementType type, bool allows_tf32) {
  return {{},
          {},
          {{type}, {type}},
          {{type}},
          [allows_tf32](ort::OperatorCall& call) { multiply(call, allows_tf32); },
          infer_shape};
}

}  // namespace zerobind::fuse
