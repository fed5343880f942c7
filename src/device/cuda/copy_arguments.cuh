#pragma once

namespace zerobind {

// Every kind of copy starts with these two, so that a recording can move either end.
struct CopyEnds {
  char* to;
  const char* from;
};

struct DenseCopy {
  CopyEnds ends;
  unsigned long long bytes;
};

struct BatchCopy {
  static constexpr unsigned kCapacity = 32;
  DenseCopy copies[kCapacity];
};

// Moves `count` units of `unit` bytes. Strides count bytes, and the last axis comes first.
struct StridedCopy {
  static constexpr unsigned kMaxAxes = 17;
  CopyEnds ends;
  unsigned long long count;
  unsigned unit;
  unsigned rank;
  struct Axis {
    unsigned long long size;
    long long to_stride;
    long long from_stride;
  } axes[kMaxAxes];
};

struct Comparison {
  const char* first;
  const char* second;
  unsigned long long bytes;
  unsigned char* differs;
};

}  // namespace zerobind
