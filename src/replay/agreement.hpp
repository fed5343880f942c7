#pragma once

#include "device/operation.hpp"
#include "ort/engine.hpp"

namespace zerobind::replay {

// Both compare dense arrays on a GPU, pair by pair, and make the host wait.
bool are_identical(Operation& operation, ort::Operands first, ort::Operands second);
bool agree_within_rounding(Operation& operation, ort::Operands first, ort::Operands second);

// For two dense arrays on the host. Only floating-point values may differ, and NaN matches only NaN.
bool agree_within_rounding(const View& first, const View& second);

}  // namespace zerobind::replay
