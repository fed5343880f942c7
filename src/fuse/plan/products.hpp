#pragma once

#include "fuse/plan/builder.hpp"

namespace zerobind::fuse {

// As ONNX's MatMul.
Value multiply_matrices(Builder& builder, Value& left, Value& right);

}  // namespace zerobind::fuse
