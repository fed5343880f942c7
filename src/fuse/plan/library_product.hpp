#pragma once

#include "fuse/plan/builder.hpp"

namespace zerobind::fuse {

// Matrices with the same batch axes, on cuBLAS. `to` is dense.
void schedule_gemm(Builder& builder, Value left, Value right, const Array& to);

}  // namespace zerobind::fuse
