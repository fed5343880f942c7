#pragma once

#include "fuse/kernels/operands.cuh"

namespace zerobind::fuse {

// An expression at every element.
template <class Expression>
struct Map {
  MapShape shape;
  Expression expression;

  void run() const {
    const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
    const unsigned packs = (expression.space.length + kPack - 1) / kPack;
    // For a transposition, neighbouring threads take neighbouring rows, so that reads use whole sectors too.
    const unsigned tile = quotient(thread, shape.rows_together);
    const unsigned band = tile / packs;
    const unsigned index = band * shape.rows_together + (thread & (shape.rows_together - 1));
    const auto row = expression.row(index);
    await_earlier_kernels();
    if (index >= expression.space.rows) return;
    evaluate_and_store<kPack>(expression, expression.place(row, (tile - band * packs) * kPack), nullptr, nullptr);
  }
};

}  // namespace zerobind::fuse
