#pragma once

#include "fuse/region.hpp"
#include "ort/operator.hpp"

namespace zerobind::fuse {

// It plans the region for each new set of shapes, and keeps the recent plans. Its domain and type are left empty.
ort::Operator make_operator(Region region, bool allows_tf32, std::shared_ptr<Convolutions> convolutions);

}  // namespace zerobind::fuse
