// Two batches of products with a softmax between them, in one kernel. `shape` is always the result's.
#pragma once

#include "fuse/plan/builder.hpp"

namespace zerobind::fuse {

// Puts off a product that could be an attention's scores. Nothing if it is too large for that.
std::optional<Value> defer_scores(Builder& builder, const Value& left, const Value& right, const Dims& shape);
// Nothing unless `weights` is an expression of such scores.
std::optional<Value> attend(Builder& builder, const Value& weights, Value values, const Dims& shape);

}  // namespace zerobind::fuse
