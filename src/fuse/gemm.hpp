#pragma once

#include <cstdint>

#include "base/element_type.hpp"

namespace zerobind::fuse {

// `count` products of row-major matrices, [rows, depth] x [depth, columns], on cuBLAS.
struct Gemm {
  // In elements.
  struct Layout {
    std::int64_t pitch;
    std::int64_t matrix_step;
    bool is_transposed = false;
    friend bool operator==(const Layout&, const Layout&) = default;
  };

  ElementType type;
  ElementType result_type;
  bool allows_tf32;
  std::int64_t count, rows, columns, depth;
  Layout left, right, result;

  void run(void* cublas_handle, const void* left_data, const void* right_data, void* result_data) const;
  // For a count of 1. The GPU has a table with `products` addresses of left matrices, then of right ones, then of
  // results.
  void run_several(void* cublas_handle, void* const* table, std::int64_t products) const;

  friend bool operator==(const Gemm&, const Gemm&) = default;
};

}  // namespace zerobind::fuse
