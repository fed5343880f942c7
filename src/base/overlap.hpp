#pragma once

#include <vector>

#include "base/view.hpp"

namespace zerobind {

// Whether two views have a byte in common. Interleaved views, such as two columns of one matrix, do not.
// A layout too tangled to decide quickly counts as overlapping.
bool share_bytes(const View& a, const View& b);

// Whether two elements of one view may lie at the same address.
bool overlaps_itself(const View& view);

// The bytes that some ranges cover, for a call with too many arrays to compare each with each.
class ByteSet {
 public:
  void add(ByteRange range);
  bool intersects(ByteRange range) const;

 private:
  std::vector<ByteRange> ranges_;  // in order, and apart
};

}  // namespace zerobind
