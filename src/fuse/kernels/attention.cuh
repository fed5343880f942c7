#pragma once

#include "fuse/kernels/product.cuh"
#include "fuse/kernels/rows.cuh"

namespace zerobind::fuse {

// weights(queries x keys) x values, with a team of threads for each query. `weights` is whatever the model does to a
// row of scores, so its masks and its treatment of NaN hold as they are.
template <class Queries, class Keys, class Weights, class Values, unsigned kPacks>
struct Attention {
  // The keys or values that a thread has in flight.
  static constexpr unsigned kAhead = 4;

  AttentionShape shape;
  Queries queries;
  Keys keys;
  Weights weights;
  Values values;

  unsigned member() const { return threadIdx.x & (shape.team - 1); }
  static unsigned column(unsigned lanes) { return (threadIdx.x & (lanes - 1)) * kPack; }

  // Calls `use` with each of the thread's packs of keys or values. Past the last key, it gets the first one again.
  template <class Expression, class Use>
  void for_each_key(const Expression& expression, const typename Expression::Row& first, unsigned lanes,
                    Use use) const {
    const unsigned together = quotient(shape.team, lanes);
    for (unsigned start = 0; start < weights.space.length; start += kAhead * together) {
      const auto key = [&](unsigned i) { return start + i * together + quotient(member(), lanes); };
      const auto row = [&](unsigned i) { return expression.across(first, key(i) < weights.space.length ? key(i) : 0); };
      typename Expression::template Terms<kPack> terms[kAhead];
#pragma unroll
      for (unsigned i = 0; i < kAhead; ++i)
        expression.template fetch<0>(expression.place(row(i), column(lanes)), terms[i]);
#pragma unroll
      for (unsigned i = 0; i < kAhead; ++i) {
        float pack[kPack];
        expression.template compute<0>(expression.place(row(i), column(lanes)), nullptr, nullptr, terms[i], pack);
        use(key(i), pack);
      }
    }
  }

  template <class Expression>
  void prefetch(const Expression& expression, const typename Expression::Row& first, unsigned lanes) const {
    const unsigned together = quotient(shape.team, lanes);
    const unsigned end = min(weights.space.length, 2 * kAhead * together);
    for (unsigned key = quotient(member(), lanes); key < end; key += together) {
      expression.prefetch(expression.place(expression.across(first, key), column(lanes)));
    }
  }

  void score(const typename Queries::Row& query, const typename Keys::Row& first_key, float* scores) const {
    const auto at = queries.place(query, column(shape.key_lanes));
    float left[kPack];
    evaluate<0>(queries, at, nullptr, nullptr, left);
    for_each_key(keys, first_key, shape.key_lanes, [&](unsigned key, const float (&right)[kPack]) {
      float sum = 0;
#pragma unroll
      for (unsigned i = 0; i < kPack; ++i) sum = i < at.count ? fmaf(left[i], right[i], sum) : sum;
      // Knowing that the team is within a warp leaves the barriers out.
      sum = combine_in_team(sum, min(shape.key_lanes, kWarp), [](float a, float b) { return a + b; });
      if (at.column == 0 && key < weights.space.length) scores[key] = widen(narrow<typename Keys::Stored>(sum));
    });
  }

  void mix(const typename Values::Row& first_value, const float* shares, bool exists) const {
    float sums[1][kPack] = {};
    for_each_key(values, first_value, shape.value_lanes, [&](unsigned key, const float (&value)[kPack]) {
      if (key >= weights.space.length) return;
#pragma unroll
      for (unsigned i = 0; i < kPack; ++i) sums[0][i] = fmaf(shares[key], value[i], sums[0][i]);
    });
    __shared__ ColumnSums<1, kWarp> totals;
    totals.gather(sums, shape.value_lanes);
    for (unsigned at = member(); exists && at < values.space.length; at += shape.team) {
      const float total[1] = {totals.at(0, at, shape.team)};
      values.template store<typename Values::Stored>(values.place(first_value, at), total);
    }
  }

  void run() const {
    __shared__ float of_all_teams[AttentionShape::kMaxKeys];
    float* scores = of_all_teams + (threadIdx.x - member()) * (AttentionShape::kMaxKeys / kThreads);
    const unsigned wanted = blockIdx.x * quotient(kThreads, shape.team) + quotient(threadIdx.x, shape.team);
    const unsigned index = wanted < queries.space.rows ? wanted : 0;
    const auto query = queries.row(index);
    const auto first_key = keys.row(index);
    const auto row = weights.row(index);
    const auto first_value = values.row(index);
    // One warp needs no barrier between the reductions.
    TeamRow<Weights, kPacks> work{weights, row, weights.space.length <= kWarp * kPack ? kWarp : shape.team, scores};
    queries.prefetch(queries.place(query, column(shape.key_lanes)));
    weights.prefetch(weights.place(row, work.column(0)));
    if (shape.team == kThreads) {
      prefetch(keys, first_key, shape.key_lanes);
      prefetch(values, first_value, shape.value_lanes);
    }
    await_earlier_kernels();
    work.fetch_early();
    score(query, first_key, scores);
    __syncthreads();
    if (member() < work.team) {
      work.reduce();
      work.template for_each_pack<Weights::kReductions, float>([&](auto at, const float (&shares)[kPack]) {
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i) scores[at.column + i] = shares[i];
      });
    }
    __syncthreads();
    mix(first_value, scores, wanted == index);
  }
};

}  // namespace zerobind::fuse
