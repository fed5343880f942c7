#pragma once

#include "fuse/kernels/product.cuh"

namespace zerobind::fuse {

// A product of some tens of rows on tensor cores, and then an expression of the result. Each block makes one tile, and
// its warps share out the depth, which cuBLAS does with a second launch. Both matrices are in aligned packs along
// their rows. TF32 holds every 16-bit number exactly, so one instruction serves all types.
template <class Element, class Expression>
struct Tile {
  static constexpr unsigned kRows = ProductShape::kTileRows;
  static constexpr unsigned kColumns = ProductShape::kTileColumns;
  static constexpr unsigned kWarps = kThreads / kWarp;
  // The depth that a warp takes at a time, and how many such steps it has in flight.
  static constexpr unsigned kStep = 4 * kPack;
  static constexpr unsigned kAhead = 3;

  ProductShape shape;
  Expression expression;

  static unsigned to_tf32(Element element, bool exists) {
    auto bits = with_bits_of<unsigned>(widen(element));
    if constexpr (sizeof(Element) == sizeof(float)) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(element));
    return exists ? bits : 0;
  }

  // 16 x 8 times 8 x 8. A lane has rows `group` and `group + 8` of a, and column `group` of b, at two depths. It gets
  // columns `2 * part` and the next, of the same two rows.
  static void multiply(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
        "%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }

  // A lane's packs for one step. Which depth or column takes which place in the instruction is ours to choose, so
  // each is one load: the instruction for element i of `right` makes every fourth column, from i on.
  struct Fragments {
    Pack<Element> left[2];
    Pack<Element> right[kPack];

    void add_to(float (&sums)[kPack][4], bool exists) const {
#pragma unroll
      for (unsigned k = 0; k < kPack; k += 2) {
        const unsigned a[4] = {to_tf32(left[0].items[k], exists), to_tf32(left[1].items[k], exists),
                               to_tf32(left[0].items[k + 1], exists), to_tf32(left[1].items[k + 1], exists)};
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i) {
          multiply(sums[i], a, {to_tf32(right[k].items[i], exists), to_tf32(right[k + 1].items[i], exists)});
        }
      }
    }
  };

  void run() const {
    const unsigned band = blockIdx.x / shape.column_blocks;
    const unsigned first_row = band * kRows;
    const unsigned first_column = (blockIdx.x - band * shape.column_blocks) * kColumns;
    const unsigned warp = threadIdx.x / kWarp;
    const unsigned group = threadIdx.x % kWarp / 4;
    const unsigned part = threadIdx.x % 4;
    // Past an edge, a lane reads what is inside it, and its sums are not used.
    const auto left_row = [&](unsigned row) {
      return shape.left.data + min(first_row + row, expression.space.rows - 1) * shape.left.row_step;
    };
    const char* left[2] = {left_row(group), left_row(group + kRows / 2)};
    const char* corner = shape.right.data + first_column * sizeof(Element);
    const char* right =
        corner + (first_column + group * kPack < expression.space.length ? group * sizeof(Pack<Element>) : 0);
    const unsigned own_row = threadIdx.x / (kColumns / kPack);
    const unsigned own_column = threadIdx.x % (kColumns / kPack) * kPack;
    Ending<Expression, kPack> ending(expression, own_row < kRows, first_row + own_row, first_column + own_column);
    if (band == 0) prefetch_lines(corner, shape.right.row_step, threadIdx.x, shape.depth, kThreads);
    await_earlier_kernels();
    ending.fetch();

    float sums[kPack][4] = {};
    for (unsigned start = warp * kStep; start < shape.depth; start += kAhead * kWarps * kStep) {
      const auto depth = [&](unsigned step) { return start + step * kWarps * kStep + part * kPack; };
      Fragments fragments[kAhead];
#pragma unroll
      for (unsigned step = 0; step < kAhead; ++step) {
        const unsigned k = depth(step) < shape.depth ? depth(step) : 0;
#pragma unroll
        for (unsigned i = 0; i < 2; ++i)
          fragments[step].left[i] = *reinterpret_cast<const Pack<Element>*>(left[i] + k * sizeof(Element));
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i)
          fragments[step].right[i] = *reinterpret_cast<const Pack<Element>*>(right + (k + i) * shape.right.row_step);
      }
#pragma unroll
      for (unsigned step = 0; step < kAhead; ++step) fragments[step].add_to(sums, depth(step) < shape.depth);
    }

    // The spare pack in each row keeps the rows in different banks.
    __shared__ Pack<float> parts[kWarps][kRows][kColumns / kPack + 1];
#pragma unroll
    for (unsigned place = 0; place < 4; ++place) {
      parts[warp][group + place / 2 * kRows / 2][2 * part + place % 2] = {
          {sums[0][place], sums[1][place], sums[2][place], sums[3][place]}};
    }
    __syncthreads();
    if (own_row >= kRows) return;
    float totals[kPack] = {};
#pragma unroll
    for (const auto& of_warp : parts) {
      const Pack<float> pack = of_warp[own_row][own_column / kPack];
#pragma unroll
      for (unsigned i = 0; i < kPack; ++i) totals[i] += pack.items[i];
    }
    ending.finish(totals);
  }
};

}  // namespace zerobind::fuse
