#pragma once

#include "device/portable.cuh"

namespace zerobind::state {

// Its extent is (columns, rows).
struct FillMatrix {
  static constexpr const char* kFile = "state/decoder_inputs.cuh";

  Extent extent;
  char* first;
  Size row_stride;
  unsigned element;
  Size bits;

  void operator()(unsigned column, unsigned row, unsigned /*z*/) const {
    for (unsigned byte = 0; byte < element; ++byte) {
      first[(row * row_stride + column) * element + byte] = static_cast<char>(bits >> (8 * byte));
    }
  }
};

// Gives each new token the number of unmasked tokens before it. Its extent counts rows.
template <class Integer>
struct CountPositions {
  static constexpr const char* kFile = "state/decoder_inputs.cuh";

  Extent extent;
  unsigned old_tokens;
  unsigned new_tokens;
  unsigned mask_element;
  const char* mask;        // over the old and the new tokens; null if none is masked
  const Integer* earlier;  // the last old token's position; null to count the old tokens too
  Integer* positions;
  Integer* latest;

  bool is_unmasked(Size at) const {
    for (unsigned byte = 0; mask != nullptr && byte < mask_element; ++byte) {
      if (mask[at * mask_element + byte] != 0) return true;
    }
    return mask == nullptr;
  }

  void operator()(unsigned row, unsigned /*y*/, unsigned /*z*/) const {
    const unsigned all = old_tokens + new_tokens;
    Integer position = earlier != nullptr ? earlier[row] : -1;
    for (unsigned token = earlier != nullptr ? old_tokens : 0; token < all; ++token) {
      if (is_unmasked(Size{row} * all + token)) ++position;
      if (token >= old_tokens) positions[Size{row} * new_tokens + token - old_tokens] = position < 0 ? 0 : position;
    }
    latest[row] = position;
  }
};

}  // namespace zerobind::state
