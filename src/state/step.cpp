#include "state/step.hpp"

#include <map>

namespace zerobind::state {
namespace {

std::map<std::string_view, std::int64_t> known_sizes(const Step& step) {
  std::map<std::string_view, std::int64_t> sizes;
  for (std::size_t input = 0; input < step.slots.size(); ++input) {
    const auto tensor = step.value(input);
    const std::vector<std::string>& symbols = step.spec(input).symbols;
    for (std::size_t axis = 0; tensor && axis < symbols.size(); ++axis) {
      if (!symbols[axis].empty()) sizes.emplace(symbols[axis], tensor->view.shape[axis]);
    }
  }
  return sizes;
}

[[noreturn]] void refuse_unknown_shape(const model::TensorSpec& spec) {
  fail(Fault::input, "input '", spec.name, "': its shape, ", spec.describe_shape(),
       ", does not follow from the other inputs, so it needs an initial value");
}

}  // namespace

std::optional<Tensor> Step::value(std::size_t input) const {
  if (feed[input] || !slots[input]) return feed[input];
  return slots[input]->value();
}

void Step::take(std::span<const Input> given) {
  for (const auto& [index, tensor] : given) {
    const model::TensorSpec& input = spec_at(session.interface().inputs, index, "input");
    if (feed[index]) fail(Fault::input, "input '", input.name, "': it was given twice");
    check_input(tensor, input, session.device().id());
    feed[index] = tensor;
    feed[index]->unchecked = false;
  }
}

void Step::start_what_is_missing() {
  std::vector<std::size_t> missing;
  for (const Pair& pair : plan.pairs) {
    if (!feed[pair.input] && !slots[pair.input] && spec(pair.input).is_required()) missing.push_back(pair.input);
  }
  if (missing.empty()) return;
  const auto sizes = known_sizes(*this);
  std::vector<View> like;
  for (const std::size_t input : missing) {
    const model::TensorSpec& declared = spec(input);
    if (!declared.shape) refuse_unknown_shape(declared);
    Dims shape = *declared.shape;
    if (const auto axis = plan.sequence_axis(input)) shape[*axis] = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] >= 0) continue;
      const auto size = sizes.find(declared.symbols[axis]);
      if (size == sizes.end()) refuse_unknown_shape(declared);
      shape[axis] = size->second;
    }
    like.push_back(View::dense(nullptr, kHost, declared.type, shape));
  }
  std::vector<Tensor> zeros = zeros_together(operation, like);
  for (std::size_t i = 0; i < missing.size(); ++i) slots[missing[i]] = Slot{std::move(zeros[i])};
}

std::vector<Pair> Step::run(std::vector<Output>& outputs, const Call& like) const {
  std::vector<Input> inputs;
  inputs.reserve(slots.size());
  for (std::size_t input = 0; input < slots.size(); ++input) {
    if (auto tensor = value(input)) inputs.emplace_back(input, std::move(*tensor));
  }
  bool is_first = true;
  if (plan.decoder) {
    const auto [input, axis] = plan.decoder->caches[0];
    const auto cache = value(input);
    is_first = !cache || cache->view.shape[axis] == 0;
  }
  std::vector<Pair> carried;
  carried.reserve(plan.pairs.size());
  outputs.reserve(outputs.size() + plan.pairs.size());
  for (const Pair& pair : plan.pairs) {
    if (pair.is_made_once && !is_first) continue;
    carried.push_back(pair);
    outputs.push_back({pair.output, std::nullopt, true, {}});
  }
  session.run(operation, {inputs, outputs, like.output_device, like.allocate, like.keeps_large_outputs});
  return carried;
}

}  // namespace zerobind::state
