// Element-wise arithmetic, for generated kernels and for values that are worked out on the host. Floating-point
// types are computed as float, and integers and bool as Offset.
#pragma once

#include "device/portable.cuh"

// clang-format off
#define ZB_FUNCTIONS_OF_ANY_NUMBER(F)             \
  F(add, a + b)                                   \
  F(subtract, a - b)                              \
  F(multiply, product(a, b))                      \
  F(divide, a / b)                                \
  F(negate, -a)                                   \
  F(magnitude, a < 0 ? -a : a + 0)                \
  F(smaller, a < b || a != a ? a : b)             \
  F(larger, a > b || a != a ? a : b)              \
  F(equal, a == b)                                \
  F(less, a < b)                                  \
  F(less_or_equal, a <= b)                        \
  F(is_nan, a != a)                               \
  F(both, a != 0 && b != 0)                       \
  F(either, a != 0 || b != 0)                     \
  F(choose, a != 0 ? b : c)

#define ZB_FUNCTIONS_OF_REALS(F)                  \
  F(power, powf(a, b))                            \
  F(root, sqrtf(a))                               \
  F(exponential, expf(a))                         \
  F(logarithm, logf(a))                           \
  F(hyperbolic, tanhf(a))                         \
  F(error_function, erff(a))                      \
  F(sine, sinf(a))                                \
  F(cosine, cosf(a))                              \
  F(round_down, floorf(a))                        \
  F(round_up, ceilf(a))                           \
  F(sigmoid, (a < 0 ? expf(a) : 1) / (1 + expf(-fabsf(a))))
// clang-format on

namespace zerobind::fuse {

// Never merged with a sum, or x * s - max(x * s) could be above 0.
inline float product(float a, float b) {
#ifdef __CUDACC_RTC__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}
inline Offset product(Offset a, Offset b) { return a * b; }

namespace functions {
// NOLINTBEGIN(misc-redundant-expression)
#define ZB_DEFINE(name, result)                                                       \
  template <class Number>                                                             \
  auto name(Number a, [[maybe_unused]] Number b = 0, [[maybe_unused]] Number c = 0) { \
    return result;                                                                    \
  }
ZB_FUNCTIONS_OF_ANY_NUMBER(ZB_DEFINE)
ZB_FUNCTIONS_OF_REALS(ZB_DEFINE)
#undef ZB_DEFINE
// NOLINTEND(misc-redundant-expression)
}  // namespace functions

template <class Stored>
inline constexpr bool kIsReal = false;
template <>
inline constexpr bool kIsReal<float> = true;
template <>
inline constexpr bool kIsReal<Half> = true;
template <>
inline constexpr bool kIsReal<BFloat16> = true;

template <class Stored>
auto widen(Stored value) {
  if constexpr (kIsReal<Stored>)
    return static_cast<float>(value);
  else
    return static_cast<Offset>(value);
}

template <class Stored, class Number>
Stored narrow(Number value) {
  if constexpr (kIsReal<Stored>)
    return Stored(static_cast<float>(value));
  else
    return static_cast<Stored>(value);
}

}  // namespace zerobind::fuse
