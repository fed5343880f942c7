#pragma once

#include <span>

#include "model/graph.hpp"

namespace zerobind::fuse {

using MaybeType = std::optional<ElementType>;

// The element type of one of a node's outputs, where ONNX's definition of the operator settles it.
MaybeType infer_type(const model::Node& node, std::size_t output, std::span<const MaybeType> inputs);

}  // namespace zerobind::fuse
