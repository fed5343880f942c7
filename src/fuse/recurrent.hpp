#pragma once

#include <optional>

#include "model/graph.hpp"
#include "ort/operator.hpp"

namespace zerobind::fuse {

struct Replacement {
  model::Node node;
  ort::Operator definition;
};

// Our operator for an LSTM, GRU or RNN node. ORT's uses cuDNN's RNN call, whose capture disturbs other threads.
std::optional<Replacement> match_recurrent(const model::Node& node, bool allows_tf32);

}  // namespace zerobind::fuse
