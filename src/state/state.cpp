#include "state/state.hpp"

#include "state/padding.hpp"

namespace zerobind::state {
namespace {

void check_not_captured(const Operation& operation) {
  refuse_capture(operation.stream(), "launching the graph would not move its state on");
}

Slots copy_initial(Session& session, const Plan& plan, const Options& options, void* stream) {
  const model::Interface& interface = session.interface();
  // Another model's outputs may hold more than this one needs. Otherwise an unknown name is a mistake.
  const bool holds_outputs = std::ranges::any_of(options.initial, [&](const auto& item) {
    return !find_spec(interface.inputs, item.first) && find_input(interface, plan, item.first);
  });
  std::vector<std::size_t> inputs;
  std::vector<Tensor> values;
  for (const auto& [name, value] : options.initial) {
    const auto found = find_input(interface, plan, name);
    if (!found && (holds_outputs || find_spec(interface.outputs, name))) continue;
    const std::size_t input = found ? *found : require_spec(interface.inputs, name, "input");
    if (std::ranges::count(inputs, input) > 0) {
      fail(Fault::input, "initial: input '", interface.inputs[input].name, "' was given twice");
    }
    check_input(value, interface.inputs[input], session.device().id());
    inputs.push_back(input);
    values.push_back(value);
  }
  Operation operation = session.begin(stream);
  check_not_captured(operation);
  values = copy_together(operation, values);
  Slots slots(interface.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) slots[inputs[i]] = Slot{std::move(values[i])};
  return slots;
}

}  // namespace

State::State(std::shared_ptr<Session> session, std::shared_ptr<PaddingTrials> trials, const Options& options,
             void* stream)
    : session_(std::move(session)),
      trials_(std::move(trials)),
      plan_(make_plan(session_->interface(), options.pairs)),
      pads_(options.pads.value_or(session_->can_replay())),
      initial_(copy_initial(*session_, plan_, options, stream)),
      slots_(initial_) {}

State::State(const State& original)
    : session_(original.session_),
      trials_(original.trials_),
      plan_(original.plan_),
      pads_(original.pads_),
      initial_(original.initial_) {
  const std::scoped_lock lock(original.mutex_);
  slots_ = original.slots_;
  steps_ = original.steps_;
  for (std::optional<Slot>& slot : slots_) {
    if (slot && slot->padding) slot->padding->is_mine = false;
  }
}

std::size_t State::resolve(std::string_view name) const {
  const auto found = find_input(session_->interface(), plan_, name);
  return found ? *found : require_spec(session_->interface().inputs, name, "input");
}

void State::step(Operation& operation, const Call& call) {
  check_not_captured(operation);
  const std::scoped_lock lock(mutex_);
  Step step{*session_, plan_, operation, slots_};
  step.take(call.inputs);
  const auto tokens = plan_.decoder ? std::optional(complete_decoder_inputs(step)) : std::nullopt;
  step.start_what_is_missing();
  // A carried output would show the padding.
  const auto is_carried = [&](const Output& output) { return plan_.pair_for_output(output.index) != nullptr; };
  const bool is_padded =
      tokens && pads_ && std::ranges::none_of(call.outputs, is_carried) && pad(step, *tokens, *trials_);

  std::vector<Output> outputs(call.outputs.begin(), call.outputs.end());
  const std::vector<Pair> carried = step.run(outputs, call);
  const std::span<Output> results = std::span(outputs).last(carried.size());
  if (is_padded) {
    append_to_padded_cache(step, carried, results);
  } else {
    for (std::size_t i = 0; i < carried.size(); ++i) step.slots[carried[i].input] = Slot{std::move(results[i].result)};
  }
  for (std::size_t i = 0; i < call.outputs.size(); ++i) call.outputs[i].result = std::move(outputs[i].result);
  slots_.swap(step.slots);
  ++steps_;
}

Tensor State::get(std::string_view name) const {
  const std::size_t input = resolve(name);
  const std::scoped_lock lock(mutex_);
  std::optional<Slot> slot = slots_[input];
  if (!slot && plan_.pair_for_input(input) != nullptr) {
    Operation operation = session_->begin(nullptr);
    Step step{*session_, plan_, operation, slots_};
    step.start_what_is_missing();
    slot = step.slots[input];
  }
  if (!slot) fail(Fault::input, "the state holds no value for '", name, "'");
  Tensor value = slot->value();
  value.read_only = true;
  return value;
}

void State::set(std::string_view name, const Tensor& value, void* stream) {
  const std::size_t input = resolve(name);
  check_input(value, session_->interface().inputs[input], session_->device().id());
  Operation operation = session_->begin(stream);
  check_not_captured(operation);
  std::optional<Slot> slot = Slot{copy_together(operation, {&value, 1})[0]};
  const std::scoped_lock lock(mutex_);
  slots_[input].swap(slot);
  // The positions are counted afresh from a new mask.
  if (plan_.decoder && input == plan_.decoder->mask && plan_.decoder->positions)
    slots_[*plan_.decoder->positions].reset();
}

void State::select_rows(const Tensor& rows, const BatchAxes& axes, void* stream) {
  Operation operation = session_->begin(stream);
  check_not_captured(operation);
  const std::scoped_lock lock(mutex_);
  Slots selected = slots_;
  state::select_rows(operation, session_->interface(), plan_, axes, rows, selected);
  slots_.swap(selected);
}

void State::reset() {
  const std::scoped_lock lock(mutex_);
  slots_ = initial_;
  steps_ = 0;
}

std::int64_t State::length() const {
  const std::scoped_lock lock(mutex_);
  if (!plan_.decoder) return steps_;
  const auto [input, axis] = plan_.decoder->caches[0];
  return slots_[input] ? slots_[input]->value().view.shape[axis] : 0;
}

std::vector<std::size_t> State::held_inputs() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::size_t> held;
  for (std::size_t input = 0; input < slots_.size(); ++input) {
    if (slots_[input]) held.push_back(input);
  }
  return held;
}

std::string State::explain() const {
  std::string report = text("Carried: ", plan_.pairs.size(), " outputs\n");
  if (!plan_.decoder) return report;
  const auto describe = [&](const char* obstacle, const Trials& trials) {
    if (!pads_) obstacle = "buckets are off";
    return obstacle != nullptr ? text("not padded, because ", obstacle) : trials.describe();
  };
  report += text("Cache: ", describe(obstacle_to_padding_cache(*plan_.decoder), trials_->cache), "\n");
  if (plan_.decoder->source.empty()) return report;
  return text(report, "Source: ", describe(obstacle_to_padding_source(*plan_.decoder), trials_->source), "\n");
}

}  // namespace zerobind::state
