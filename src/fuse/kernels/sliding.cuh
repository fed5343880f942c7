#pragma once

#include "fuse/kernels/operands.cuh"

namespace zerobind::fuse {

// A window that slides over each channel by itself, and then an expression of the result. The expression's rows are
// the result's pixels, and its columns are the channels.
template <class Element, int kSummary, int kHeight, int kWidth, class Expression>
struct Sliding {
  static constexpr auto kKind = static_cast<Summary>(kSummary);

  SlidingShape shape;
  Expression expression;

  void run() const {
    const unsigned packs = (expression.space.length + kPack - 1) / kPack;
    const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
    const unsigned pixel = thread / packs;
    const unsigned line = pixel / shape.x.outputs;
    const unsigned picture = line / shape.y.outputs;
    const int top = static_cast<int>(line - picture * shape.y.outputs) * shape.y.stride - shape.y.pad;
    const int left = static_cast<int>(pixel - line * shape.x.outputs) * shape.x.stride - shape.x.pad;
    const auto row = expression.row(pixel);
    const auto at = expression.place(row, (thread - pixel * packs) * kPack);
    const char* input = shape.input.data + picture * shape.picture_step + at.column * shape.input.channel_step;
    const char* weights = shape.weights.data + at.column * shape.weights.channel_step;
    await_earlier_kernels();
    if (pixel >= expression.space.rows) return;
    float totals[kPack];
#pragma unroll
    for (float& total : totals) total = kKind == Summary::maximum ? with_bits_of<float>(0xFF800000U) : 0;
    int count = 0;
    const auto accumulate = [&](bool is_aligned) {
      const auto load = [&](const SlidingShape::Planes& planes, const char* first, int y, int x, float (&to)[kPack]) {
        load_elements<Element>(first + y * planes.y_step + x * planes.x_step, planes.channel_step, is_aligned,
                               is_aligned ? kPack : at.count, to);
      };
#pragma unroll(kHeight <= 3 ? kHeight : 1)
      for (int down = 0; down < kHeight; ++down) {
#pragma unroll
        for (int across = 0; across < kWidth; ++across) {
          const int y = top + down * shape.y.dilation;
          const int x = left + across * shape.x.dilation;
          // Loads that do not depend on a branch can all be in flight at once.
          const bool is_inside = y >= 0 && y < shape.y.size && x >= 0 && x < shape.x.size;
          float values[kPack];
          float factors[kPack] = {1, 1, 1, 1};
          load(shape.input, input, is_inside ? y : 0, is_inside ? x : 0, values);
          if constexpr (kKind == Summary::weighted) load(shape.weights, weights, down, across, factors);
          count += is_inside ? 1 : 0;
#pragma unroll
          for (unsigned i = 0; i < kPack; ++i) {
            const float next = kKind == Summary::maximum ? functions::larger(totals[i], values[i])
                                                         : fmaf(values[i], factors[i], totals[i]);
            totals[i] = is_inside ? next : totals[i];
          }
        }
      }
    };
    shape.has_aligned_packs&& at.count >= kPack ? accumulate(true) : accumulate(false);
#pragma unroll
    for (float& total : totals)
      total /= kKind == Summary::mean ? count : (kKind == Summary::padded_mean ? kHeight * kWidth : 1);
    evaluate_and_store<kPack>(expression, at, nullptr, totals);
  }
};

}  // namespace zerobind::fuse
