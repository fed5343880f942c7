#pragma once

#include "fuse/graph/partition.hpp"
#include "fuse/region.hpp"

namespace zerobind::fuse {

// The region that computes these values, which nodes that are taken at one level produce.
Region extract_region(const Survey& survey, std::span<const Placement> places, std::span<const std::string> outputs);

}  // namespace zerobind::fuse
