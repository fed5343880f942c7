#pragma once

#include <optional>
#include <vector>

#include "device/operation.hpp"

namespace zerobind::state {

// What a state holds for one input. Its value is never overwritten, so copies of a slot may share its memory.
struct Slot {
  struct Padding {
    std::size_t axis;
    std::int64_t length;  // of the value, which the zeros follow
    // Only one copy of a slot may grow into the padding.
    bool is_mine = true;
  };

  Tensor whole;  // dense, on the session's device
  std::optional<Padding> padding = std::nullopt;

  Tensor value() const {
    return {padding ? whole.view.narrow(padding->axis, 0, padding->length) : whole.view, whole.storage};
  }
};

// Both have a place for each input of the model.
using Slots = std::vector<std::optional<Slot>>;
using Feed = std::vector<std::optional<Tensor>>;

// Dense tensors on the operation's device, in one allocation.
std::vector<Tensor> copy_together(Operation& operation, std::span<const Tensor> from);
std::vector<Tensor> zeros_together(Operation& operation, std::span<const View> like);

}  // namespace zerobind::state
