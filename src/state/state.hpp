#pragma once

#include <memory>
#include <mutex>

#include "session/session.hpp"
#include "state/buckets.hpp"
#include "state/rows.hpp"

namespace zerobind::state {

struct Options {
  // From output to input. If empty, they are found by name.
  model::Pairs pairs;
  // By the name of an input, or of an output that leads to one.
  std::vector<std::pair<std::string, Tensor>> initial;
  // By default, caches are padded where the session can replay.
  std::optional<bool> pads;
};

// Outputs of a session that become its next inputs, kept on its device. A function that throws changes nothing.
class State {
 public:
  State(std::shared_ptr<Session> session, std::shared_ptr<PaddingTrials> trials, const Options& options, void* stream);
  // It shares memory with the original until either takes a step.
  State(const State& original);
  State& operator=(const State&) = delete;

  Session& session() const { return *session_; }
  const Plan& plan() const { return plan_; }
  // Whether the state has a value for the input from the start.
  bool is_initial(std::size_t input) const { return initial_[input].has_value(); }
  // The input that a name stands for.
  std::size_t resolve(std::string_view name) const;

  void step(Operation& operation, const Call& call);
  // Read-only. No later step changes it.
  Tensor get(std::string_view name) const;
  void set(std::string_view name, const Tensor& value, void* stream);
  void select_rows(const Tensor& rows, const BatchAxes& axes, void* stream);
  void reset();

  // The tokens in a decoder's cache. For other models, the steps taken.
  std::int64_t length() const;
  std::vector<std::size_t> held_inputs() const;
  std::string explain() const;

 private:
  std::shared_ptr<Session> session_;
  std::shared_ptr<PaddingTrials> trials_;
  Plan plan_;
  bool pads_;
  Slots initial_;
  mutable std::mutex mutex_;
  Slots slots_;
  std::int64_t steps_ = 0;
};

}  // namespace zerobind::state
