#pragma once

#include "fuse/kernels/operands.cuh"

namespace zerobind::fuse {

// Threads that are `lanes` apart hold parts of the sums for one pack of columns. Afterwards, at() has the totals.
template <unsigned kRows, unsigned kMaxLanes>
struct ColumnSums {
  float parts[kThreads / kWarp][kRows][kMaxLanes * kPack];

  void gather(float (&sums)[kRows][kPack], unsigned lanes) {
#pragma unroll
    for (unsigned row = 0; row < kRows; ++row) {
#pragma unroll
      for (unsigned i = 0; i < kPack; ++i) {
#pragma unroll
        for (unsigned other = kWarp / 2; other > 0; other /= 2) {
          if (other >= lanes) sums[row][i] += __shfl_xor_sync(~0U, sums[row][i], other);
        }
        if (threadIdx.x % kWarp < lanes)
          parts[threadIdx.x / kWarp][row][threadIdx.x % kWarp * kPack + i] = sums[row][i];
      }
    }
    __syncthreads();
  }

  // Over the thread's own team of whole warps.
  float at(unsigned row, unsigned column, unsigned team = kThreads) const {
    const unsigned first = (threadIdx.x & ~(team - 1)) / kWarp;
    float total = 0;
#pragma unroll
    for (unsigned warp = 0; warp < kThreads / kWarp; ++warp) {
      if (warp * kWarp < team) total += parts[first + warp][row][column];
    }
    return total;
  }
};

// The expression that follows a product, at the elements that one thread stores. Its own loads start early.
template <class Expression, unsigned kCount>
struct Ending {
  const Expression& expression;
  typename Expression::Row row;
  unsigned column;
  typename Expression::template Terms<kCount> terms;

  Ending(const Expression& of, bool has_elements, unsigned index, unsigned first_column)
      : expression(of),
        row(of.row(index)),
        column(has_elements && index < of.space.rows ? first_column : of.space.length) {
    expression.prefetch(expression.place(row, column));
  }

  void fetch() { expression.template fetch<0>(expression.place(row, column), terms); }

  void finish(const float* totals) {
    typename Expression::Result results[kCount];
    expression.template compute<0>(expression.place(row, column), nullptr, totals, terms, results);
    expression.template store<typename Expression::Stored>(expression.place(row, column), results);
  }
};

// The right matrix is most often weights, which can be on their way before the rows are ready.
inline void prefetch_lines(const char* first, Offset step, unsigned start, unsigned end, unsigned stride) {
  for (unsigned at = start; at < end; at += stride) prefetch_line(first + at * step);
}

// A few rows times a matrix, and then an expression of the result. Here cuBLAS would take two or three launches.
template <class Element, unsigned kRows, class Expression>
struct Product {
  // The loads that a thread has in flight.
  static constexpr unsigned kAhead = kRows == 1 ? 8 : 4;

  ProductShape shape;
  Expression expression;

  // Past the end, it is the last row again.
  const char* left_row(unsigned row) const {
    return shape.left.data + (row < expression.space.rows ? row : expression.space.rows - 1) * shape.left.row_step;
  }

  void across_columns(unsigned first_row, unsigned block) const {
    const unsigned width = shape.lanes * kPack;
    const unsigned column = block * width + (threadIdx.x & (shape.lanes - 1)) * kPack;
    const unsigned count = column < expression.space.length ? expression.space.length - column : 0;
    const unsigned slices = quotient(kThreads, shape.lanes);
    const char* right = shape.right.data + column * shape.right.column_step;
    if (count > 0) prefetch_lines(right, shape.right.row_step, quotient(threadIdx.x, shape.lanes), shape.depth, slices);
    const unsigned own_row = quotient(threadIdx.x, width);
    const unsigned own_column = threadIdx.x & (width - 1);
    Ending<Expression, 1> ending(expression, own_row < kRows, first_row + own_row, block * width + own_column);
    await_earlier_kernels();
    ending.fetch();
    float sums[kRows][kPack] = {};
    const auto accumulate = [&](bool is_aligned) {
      for (unsigned start = quotient(threadIdx.x, shape.lanes); start < shape.depth; start += kAhead * slices) {
        float weights[kAhead][kPack];
        float values[kAhead][kRows];
#pragma unroll
        for (unsigned i = 0; i < kAhead; ++i) {
          const unsigned k = start + i * slices < shape.depth ? start + i * slices : start;
          load_elements<Element>(right + k * shape.right.row_step, shape.right.column_step, is_aligned,
                                 is_aligned ? kPack : count, weights[i]);
#pragma unroll
          for (unsigned row = 0; row < kRows; ++row) {
            values[i][row] =
                widen(*reinterpret_cast<const Element*>(left_row(first_row + row) + k * shape.left.column_step));
          }
        }
#pragma unroll
        for (unsigned i = 0; i < kAhead; ++i) {
          const bool exists = start + i * slices < shape.depth;
#pragma unroll
          for (unsigned at = 0; at < kRows * kPack; ++at) {
            float& sum = sums[at / kPack][at % kPack];
            sum = exists ? fmaf(values[i][at / kPack], weights[i][at % kPack], sum) : sum;
          }
        }
      }
    };
    shape.right_has_aligned_packs&& count >= kPack ? accumulate(true) : accumulate(false);
    __shared__ ColumnSums<kRows, ProductShape::kMaxLanes> totals;
    totals.gather(sums, shape.lanes);
    if (own_row >= kRows) return;
    const float total = totals.at(own_row, own_column);
    ending.finish(&total);
  }

  void down_columns(unsigned first_row, unsigned block) const {
    const unsigned column = block * (kThreads / kWarp) + threadIdx.x / kWarp;
    const unsigned lane = threadIdx.x % kWarp;
    const char* right = shape.right.data + column * shape.right.column_step;
    if (column < expression.space.length)
      prefetch_lines(right, shape.right.row_step, lane * 2 * kPack, shape.depth, kWarp * 2 * kPack);
    Ending<Expression, 1> ending(expression, lane < kRows, first_row + lane, column);
    await_earlier_kernels();
    ending.fetch();
    if (column >= expression.space.length) return;
    float sums[kRows] = {};
#pragma unroll 4
    for (unsigned k = lane * kPack; k < shape.depth; k += kWarp * kPack) {
      float weights[kPack];
      load_elements<Element>(right + k * shape.right.row_step, shape.right.row_step, shape.right_has_aligned_packs,
                             shape.depth - k, weights);
#pragma unroll
      for (unsigned row = 0; row < kRows; ++row) {
        float values[kPack];
        load_elements<Element>(left_row(first_row + row) + k * shape.left.column_step, shape.left.column_step,
                               shape.left_has_aligned_packs, shape.depth - k, values);
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i) sums[row] = fmaf(values[i], weights[i], sums[row]);
      }
    }
    float total = 0;
#pragma unroll
    for (unsigned row = 0; row < kRows; ++row) {
#pragma unroll
      for (unsigned other = kWarp / 2; other > 0; other /= 2) sums[row] += __shfl_xor_sync(~0U, sums[row], other);
      if (row == lane) total = sums[row];
    }
    ending.finish(&total);
  }

  void run() const {
    const unsigned band = blockIdx.x / shape.column_blocks;
    const unsigned block = blockIdx.x - band * shape.column_blocks;
    shape.lanes > 0 ? across_columns(band * kRows, block) : down_columns(band * kRows, block);
  }
};

}  // namespace zerobind::fuse
