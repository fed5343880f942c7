#pragma once

#include "ort/operator.hpp"

namespace zerobind::fuse {

// A MatMul for the nodes that no region takes. ORT's own leaves matrices unwritten on a GPU where batch axes
// broadcast both ways to equal counts, as in [3, 1, m, k] x [1, 3, k, n].
ort::Operator make_batched_product(ElementType type, bool allows_tf32);

}  // namespace zerobind::fuse
