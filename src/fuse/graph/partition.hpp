#pragma once

#include "fuse/graph/survey.hpp"

namespace zerobind::fuse {

// Where a node runs. ORT's nodes are at even levels, and the nodes that we take are at odd ones. No node reads from a
// higher level, so all that we take at one level can be one region.
struct Placement {
  int level = 0;
  bool is_taken = false;
};

// For each of the survey's entries.
std::vector<Placement> partition(const Survey& survey);

}  // namespace zerobind::fuse
