#pragma once

#include "fuse/plan/builder.hpp"

namespace zerobind::fuse {

// Two arrays with two axes, in a kernel of our own. Nothing at sizes where cuBLAS's extra launches cease to count.
std::optional<Value> multiply_if_small(Builder& builder, const Value& left, const Value& right);

}  // namespace zerobind::fuse
