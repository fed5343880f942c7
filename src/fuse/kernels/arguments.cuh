// What the host passes to generated kernels. A task's arguments are some of these in a row, with no gaps.
#pragma once

#include "device/portable.cuh"

namespace zerobind::fuse {

inline constexpr unsigned kThreads = 256;
// The neighbouring elements that a thread takes at once.
inline constexpr unsigned kPack = 4;
inline constexpr unsigned kMaxOuterAxes = 5;

// Rows of `length` elements.
struct alignas(8) Space {
  unsigned rows;
  unsigned length;
  unsigned rank;
  unsigned sizes[kMaxOuterAxes];  // the fastest first
};

// An array as it lies over a space. Strides count bytes.
struct Access {
  char* data;
  Offset step;
  Offset across;  // for a second inner axis
  Offset strides[kMaxOuterAxes];
  // For an array that is indexed by values too.
  Offset pick_stride;
  int pick_limit;
  int has_aligned_packs;
};

struct MapShape {
  unsigned blocks;
  unsigned rows_together;  // a power of two
};

struct RowsShape {
  unsigned blocks;
  unsigned team;  // threads for each row, a power of two
};

struct Matrix {
  const char* data;
  Offset row_step;
  Offset column_step;
};

struct ProductShape {
  static constexpr unsigned kMaxLanes = 8;
  static constexpr unsigned kTileRows = 16;
  static constexpr unsigned kTileColumns = 32;

  unsigned blocks;
  unsigned depth;
  unsigned lanes;  // threads across the columns, each with a pack; 0 for a warp down each column
  unsigned column_blocks;
  int left_has_aligned_packs;
  int right_has_aligned_packs;
  Matrix left;
  Matrix right;
};

struct AttentionShape {
  static constexpr unsigned kMaxKeys = 2048;
  static constexpr unsigned kMaxWidth = kWarp * kPack;

  unsigned blocks;
  // Powers of two.
  unsigned team;         // threads for each query, at least a warp
  unsigned key_lanes;    // threads across a key
  unsigned value_lanes;  // and across a value
};

// What becomes of the elements in a window.
enum class Summary : unsigned char { maximum, mean, padded_mean, weighted };

struct SlidingShape {
  struct Axis {
    int size, stride, pad, dilation;
    unsigned outputs;
  };

  struct Planes {
    const char* data;
    Offset channel_step, y_step, x_step;
  };

  unsigned blocks;
  int has_aligned_packs;
  Axis y, x;
  Offset picture_step;
  Planes input, weights;
};

}  // namespace zerobind::fuse
