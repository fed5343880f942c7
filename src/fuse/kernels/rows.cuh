#pragma once

#include "fuse/kernels/operands.cuh"

namespace zerobind::fuse {

// A team is a power of two of neighbouring threads. Each of them gets the result.
template <class Combine>
float combine_in_team(float value, unsigned team, Combine combine) {
#pragma unroll
  for (unsigned other = kWarp / 2; other > 0; other /= 2) {
    if (other < team) value = combine(value, __shfl_xor_sync(~0U, value, other));
  }
  if (team <= kWarp) return value;
  __shared__ float of_warps[kThreads / kWarp];
  __syncthreads();
  if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = value;
  __syncthreads();
  const unsigned first = (threadIdx.x & ~(team - 1)) / kWarp;
  value = of_warps[first];
#pragma unroll
  for (unsigned warp = 1; warp < kThreads / kWarp; ++warp) {
    if (warp * kWarp < team) value = combine(value, of_warps[first + warp]);
  }
  return value;
}

// One row, as a thread of its team sees it. The thread keeps kPacks packs in registers from pass to pass. With 0, the
// row is too long for that, and each pass reads it again.
template <class Expression, unsigned kPacks>
struct TeamRow {
  const Expression& expression;
  const typename Expression::Row& row;
  unsigned team;
  const float* given;  // a value for each column, or null
  typename Expression::template Terms<kPack> terms[kPacks > 0 ? kPacks : 1];
  float reduced[Expression::kReductions + 1];

  unsigned column(unsigned pack) const { return ((threadIdx.x & (team - 1)) + pack * team) * kPack; }

  // With one pack, there is room to have every pass's loads in flight from the start.
  template <unsigned kPass = 0>
  void fetch_early() {
    if constexpr (kPacks == 1 && kPass <= Expression::kReductions) {
      expression.template fetch<kPass>(expression.place(row, column(0)), terms[0]);
      fetch_early<kPass + 1>();
    }
  }

  template <unsigned kPass, class Number, class Use>
  void for_each_pack(Use use) {
    Number values[kPack];
    if constexpr (kPacks == 0) {
      for (unsigned first = column(0); first < expression.space.length; first += team * kPack) {
        evaluate<kPass>(expression, expression.place(row, first), reduced, given + first, values);
        use(expression.place(row, first), values);
      }
    } else {
#pragma unroll
      for (unsigned pack = 0; pack < (kPacks > 1 ? kPacks : 0); ++pack) {
        expression.template fetch<kPass>(expression.place(row, column(pack)), terms[pack]);
      }
#pragma unroll
      for (unsigned pack = 0; pack < kPacks; ++pack) {
        const auto at = expression.place(row, column(pack));
        expression.template compute<kPass>(at, reduced, given + at.column, terms[pack], values);
        use(at, values);
      }
    }
  }

  template <unsigned kPass = 0>
  void reduce() {
    if constexpr (kPass < Expression::kReductions) {
      constexpr bool kIsMaximum = (Expression::kMaxima >> kPass) % 2 == 1;
      const auto combine = [](float a, float b) { return kIsMaximum ? functions::larger(a, b) : a + b; };
      float totals[kPack];
#pragma unroll
      for (float& total : totals) total = kIsMaximum ? with_bits_of<float>(0xFF800000U) : 0;
      for_each_pack<kPass, float>([&](auto at, const float (&values)[kPack]) {
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i) totals[i] = i < at.count ? combine(totals[i], values[i]) : totals[i];
      });
      reduced[kPass] =
          combine_in_team(combine(combine(totals[0], totals[1]), combine(totals[2], totals[3])), team, combine);
      reduce<kPass + 1>();
    }
  }
};

// An expression with sums or maxima over each row, as in a softmax or a normalisation.
template <class Expression, unsigned kPacks, bool kKeepsColumns>
struct Rows {
  RowsShape shape;
  Expression expression;

  void run() const {
    const unsigned index = blockIdx.x * quotient(kThreads, shape.team) + quotient(threadIdx.x, shape.team);
    // A team past the end still takes part in the block's barriers.
    const bool exists = index < expression.space.rows;
    const auto row = expression.row(exists ? index : 0);
    TeamRow<Expression, kPacks> work{expression, row, shape.team, nullptr};
    if constexpr (kPacks == 1) expression.prefetch(expression.place(row, work.column(0)));
    await_earlier_kernels();
    work.fetch_early();
    work.reduce();
    if (!exists) return;
    if constexpr (kKeepsColumns) {
      work.template for_each_pack<Expression::kReductions, typename Expression::Result>(
          [&](auto at, const auto& results) { expression.template store<typename Expression::Stored>(at, results); });
    } else if (work.column(0) == 0) {
      evaluate_and_store<1>(expression, typename Expression::Place{row, 0, 1}, work.reduced, nullptr);
    }
  }
};

}  // namespace zerobind::fuse
