#pragma once

#include "device/portable.cuh"

namespace zerobind {

// A dense array of integers or floating-point numbers, whose type is not known when the kernel is compiled.
struct Numbers {
  // As in DLPack.
  enum Kind : unsigned char { signed_integer = 0, unsigned_integer = 1, ieee = 2, brain = 4 };

  const void* data;
  Kind kind;
  unsigned char bits;

  template <class Real>
  Real at(Size index) const {
    const auto read = [&]<class Stored>(Stored) { return static_cast<const Stored*>(data)[index]; };
    const auto integer = [&]<class Signed, class Unsigned>(Signed, Unsigned) {
      return kind == signed_integer ? static_cast<Real>(read(Signed{})) : static_cast<Real>(read(Unsigned{}));
    };
    if (kind == brain) return static_cast<float>(read(BFloat16{}));
    if (kind == ieee) {
      if (bits == 16) return static_cast<float>(read(Half{}));
      return bits == 32 ? static_cast<Real>(read(float{})) : static_cast<Real>(read(double{}));
    }
    if (bits == 8) return integer(static_cast<signed char>(0), static_cast<unsigned char>(0));
    if (bits == 16) return integer(short{}, static_cast<unsigned short>(0));
    return bits == 32 ? integer(int{}, unsigned{}) : integer(Offset{}, Size{});
  }
};

}  // namespace zerobind
