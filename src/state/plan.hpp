#pragma once

#include <optional>
#include <vector>

#include "model/interface.hpp"

namespace zerobind::state {

struct Pair {
  std::size_t output;
  std::size_t input;
  // A cross-attention cache. Only the first step makes it; later ones give dummies.
  bool is_made_once = false;
  friend auto operator<=>(const Pair&, const Pair&) = default;
};

// The axis of an input that counts tokens.
struct Sequence {
  std::size_t input;
  std::size_t axis;
};

// The inputs of a text decoder, by the names that Hugging Face Optimum gives them.
struct Decoder {
  std::vector<std::size_t> tokens;
  // The caches that grow. There is at least one.
  std::vector<Sequence> caches;
  // What the encoder made, its mask, and the caches of that.
  std::vector<Sequence> source;
  bool has_source_mask = false;
  std::optional<std::size_t> mask;
  std::optional<std::size_t> positions;
  std::optional<std::size_t> cache_position;
  std::optional<std::size_t> branch_flag;
};

// What a state does with each input and output of a model.
struct Plan {
  std::vector<Pair> pairs;
  std::optional<Decoder> decoder;

  const Pair* pair_for_input(std::size_t input) const;
  const Pair* pair_for_output(std::size_t output) const;
  // The axis that a cache starts with nothing on.
  std::optional<std::size_t> sequence_axis(std::size_t input) const;
  // Whether the state sets the input, or keeps it from an earlier step.
  bool supplies(std::size_t input) const;
};

// `named` maps outputs to inputs. If it is empty, present.* is paired with past_key_values.*.
Plan make_plan(const model::Interface& interface, const model::Pairs& named);

std::optional<std::size_t> find_spec(const std::vector<model::TensorSpec>& specs, std::string_view name);
// Refuses a name that is not there, and lists those that are.
std::size_t require_spec(const std::vector<model::TensorSpec>& specs, std::string_view name, const char* role);
// The input that a name stands for: its own, or that of an output which leads to it, in this model or a sibling.
std::optional<std::size_t> find_input(const model::Interface& interface, const Plan& plan, std::string_view name);

}  // namespace zerobind::state
