// What code needs in order to compile both for the host and, by NVRTC, for a GPU. NVRTC has no standard library,
// so .cuh files use plain arrays and C's mathematics.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>
#include <string.h>
#endif

namespace zerobind {

using Size = unsigned long long;
using Offset = long long;

struct Extent {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;
};

inline constexpr unsigned kWarp = 32;
// A kernel that device/kernel.hpp starts has blocks of this many threads, and few enough registers that a
// multiprocessor runs kBlocksAtOnce of them.
inline constexpr unsigned kBlockThreads = 128;
template <class Work>
inline constexpr unsigned kBlocksAtOnce = 8;

template <class To, class From>
To with_bits_of(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

struct Half {
  unsigned short bits;

  Half() = default;
#ifdef __CUDACC_RTC__
  explicit Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  explicit operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#else
  explicit Half(float value) : bits(with_bits_of<unsigned short>(static_cast<_Float16>(value))) {}
  explicit operator float() const { return static_cast<float>(with_bits_of<_Float16>(bits)); }
#endif
};

struct BFloat16 {
  unsigned short bits;

  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto wide = with_bits_of<unsigned>(value);
    const bool is_nan = (wide & 0x7FFFFFFFU) > 0x7F800000U;
    const unsigned ties_to_even = wide + 0x7FFFU + ((wide >> 16U) & 1U);
    bits = static_cast<unsigned short>(is_nan ? 0x7FC0U : ties_to_even >> 16U);
  }
  explicit operator float() const { return with_bits_of<float>(unsigned{bits} << 16U); }
};

#ifdef __CUDACC_RTC__
// The body of every kernel that device/kernel.hpp starts. A grid has room for any x, but not for any y or z.
template <class Work>
void at_each_position(const Work& work) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x >= work.extent.x) return;
#pragma unroll 1
  for (unsigned z = blockIdx.z; z < work.extent.z; z += gridDim.z) {
#pragma unroll 1
    for (unsigned y = blockIdx.y * blockDim.y + threadIdx.y; y < work.extent.y; y += gridDim.y * blockDim.y) {
      work(x, y, z);
    }
  }
}
#endif

}  // namespace zerobind
