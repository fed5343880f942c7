// Values that follow from shapes and constants are worked out on the host, once for each set of shapes.
#pragma once

#include "fuse/plan/value.hpp"

namespace zerobind::fuse {

Value host_value(ElementType type, const Dims& shape, std::span<const std::byte> bytes);
Value host_integers(const Dims& shape, std::span<const std::int64_t> values, ElementType type = ElementType::int64);
// A real number keeps float32's precision whatever `type` says, since that is what it is computed with.
Value host_number(ElementType type, float number);

// The bits of the float or the Offset that the array starts with.
Size first_number(const Array& array);
// Both take an array on the host.
std::vector<std::int64_t> integers_in(const Value& value);
float real_in(const Value& value);

// It must have no reductions. With no array to write to, it is evaluated for its `put`.
void evaluate_on_host(const Array* to, const Value& value);

}  // namespace zerobind::fuse
