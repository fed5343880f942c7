#pragma once

#include "device/portable.cuh"

namespace zerobind::state {

// Between dense arrays seen as [outer, rows, units]. Its extent is (units, chosen rows, outer).
struct GatherRows {
  static constexpr const char* kFile = "state/rows.cuh";
  struct alignas(16) Wide {
    Size words[2];
  };

  Extent extent;
  unsigned unit;  // bytes
  Size source_rows;
  const Offset* chosen;
  const char* from;
  char* to;

  void operator()(unsigned x, unsigned row, unsigned outer) const {
    const char* source = from + ((outer * source_rows + static_cast<Size>(chosen[row])) * extent.x + x) * unit;
    char* target = to + ((Size{outer} * extent.y + row) * extent.x + x) * unit;
    if (unit == sizeof(Wide)) {
      *reinterpret_cast<Wide*>(target) = *reinterpret_cast<const Wide*>(source);
    } else {
      for (unsigned byte = 0; byte < unit; ++byte) target[byte] = source[byte];
    }
  }
};

}  // namespace zerobind::state
