#pragma once

#include <array>
#include <optional>

#include "fuse/recurrent_step.cuh"
#include "ort/operator.hpp"

namespace zerobind::fuse {

struct RecurrentLayer {
  // In ONNX's order.
  enum Input : std::uint8_t { x, w, r, bias, lengths, first_hidden, first_cell, peepholes };
  enum Output : std::uint8_t { y, last_hidden, last_cell };

  Cell cell{};
  std::int64_t directions = 1;
  bool is_batch_first = false;
  bool allows_tf32 = true;
  // The operator's port for each one that the node has.
  std::array<std::optional<std::size_t>, 8> inputs;
  std::array<std::optional<std::size_t>, 3> outputs;
};

void run_recurrent(const RecurrentLayer& layer, ort::OperatorCall& call);

}  // namespace zerobind::fuse
