// Operators that put elements in new places.
#pragma once

#include "fuse/plan/builder.hpp"

namespace zerobind::fuse {

// As ONNX's operators of these names. On the GPU, as in ORT, an index out of range gathers 0 and is clamped by scatter.
Value gather(Builder& builder, Value& data, Value& indices, std::size_t axis);
Value scatter_nd(Builder& builder, Value& data, Value& indices, Value& updates);
Value concatenate(Builder& builder, std::span<Value* const> parts, std::size_t axis);

}  // namespace zerobind::fuse
