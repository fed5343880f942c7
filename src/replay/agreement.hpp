#pragma once

#include "device/operation.hpp"
#include "ort/engine.hpp"

namespace zerobind::replay {

// Both compare dense arrays on a GPU, pair by pair, and make the host wait.
bool are_identical(Operation& operation, ort::Operands first, ort::Operands second);
bool agree_within_rounding(Operation& operation, ort::Operands first, ort::Operands second);

// The largest difference between two dense arrays on the host, as a share of the first's largest value. Infinite if
// their shapes, or any values that are not finite floating-point numbers, differ.
double difference(const View& first, const View& second);

}  // namespace zerobind::replay
