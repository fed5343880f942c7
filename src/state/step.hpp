#pragma once

#include "session/session.hpp"
#include "state/plan.hpp"
#include "state/slot.hpp"

namespace zerobind::state {

// One step in the making. It works on a copy of the state's slots, so a failure leaves the state as it was.
struct Step {
  Session& session;
  const Plan& plan;
  Operation& operation;
  Slots slots;
  // What this step's inputs are, where that is not their slot's value.
  Feed feed = Feed(slots.size());

  const model::TensorSpec& spec(std::size_t input) const { return session.interface().inputs[input]; }
  std::optional<Tensor> value(std::size_t input) const;

  void take(std::span<const Input> given);
  // Gives each carried input that has no value zeros, and each cache no tokens.
  void start_what_is_missing();
  // Adds the carried outputs after those that are there, and runs the model. Returns their pairs.
  std::vector<Pair> run(std::vector<Output>& outputs, const Call& like) const;
};

}  // namespace zerobind::state
