#include "state/rows.hpp"

#include <cstring>
#include <set>

#include "device/kernel.hpp"
#include "state/rows.cuh"

namespace zerobind::state {
namespace {

using Symbols = std::set<std::string>;

bool is_fixed(const model::TensorSpec& spec) {
  return spec.shape && std::ranges::none_of(*spec.shape, [](std::int64_t size) { return size < 0; });
}

bool has_once(const model::TensorSpec& spec, const std::string& symbol) {
  return std::ranges::count(spec.symbols, symbol) == 1;
}

// The one symbol that all carried inputs have, and that they share with their outputs or with another input.
std::optional<std::string> find_batch_symbol(const model::Interface& interface, const Plan& plan) {
  Symbols candidates;
  for (const model::TensorSpec& input : interface.inputs) candidates.insert(input.symbols.begin(), input.symbols.end());
  candidates.erase("");
  Symbols shared = candidates;
  bool any_is_open = false;
  for (const Pair& pair : plan.pairs) {
    if (is_fixed(interface.inputs[pair.input])) continue;
    any_is_open = true;
    std::erase_if(candidates, [&](const auto& symbol) { return !has_once(interface.inputs[pair.input], symbol); });
    std::erase_if(shared, [&](const auto& symbol) { return !has_once(interface.outputs[pair.output], symbol); });
  }
  for (std::size_t input = 0; input < interface.inputs.size(); ++input) {
    const std::vector<std::string>& symbols = interface.inputs[input].symbols;
    if (plan.pair_for_input(input) == nullptr) shared.insert(symbols.begin(), symbols.end());
  }
  std::erase_if(candidates, [&](const auto& symbol) { return !shared.contains(symbol); });
  return any_is_open && candidates.size() == 1 ? std::optional(*candidates.begin()) : std::nullopt;
}

std::optional<std::size_t> batch_axis(const model::TensorSpec& spec, std::size_t input, const Dims& shape,
                                      const BatchAxes& axes, const std::optional<std::string>& symbol) {
  const auto named = axes.of_one.find(input);
  if (const auto axis = named != axes.of_one.end() ? named->second : axes.of_all) {
    const auto rank = static_cast<std::int64_t>(shape.size());
    if (*axis < -rank || *axis >= rank) {
      fail(Fault::input, "batch_axis: '", spec.name, "' has shape ", shape, ", with no axis ", *axis);
    }
    return static_cast<std::size_t>((*axis + rank) % rank);
  }
  if (named != axes.of_one.end() || (symbol && is_fixed(spec))) return std::nullopt;
  if (!symbol || !has_once(spec, *symbol)) {
    fail(Fault::input, "the model does not say which axis of '", spec.name, "' ", spec.describe_shape(),
         " counts rows. Give batch_axis.");
  }
  return std::ranges::find(spec.symbols, *symbol) - spec.symbols.begin();
}

std::vector<Offset> read_rows(Operation& operation, const Tensor& rows, std::int64_t count) {
  const View& view = rows.view;
  const unsigned kind = traits(view.type).dlpack.code;
  if (view.shape.size() != 1 || (kind != kDLInt && kind != kDLUInt && kind != kDLBool) ||
      (kind == kDLBool && view.shape[0] != count)) {
    fail(Fault::input, "rows: expected a list of integers, or ", count, " booleans, got ", view.type, view.shape);
  }
  check_device(view, operation.device().id());
  rows.check();
  operation.reads(rows);
  const std::byte* next = operation.copy_to(kHost, view).data;
  const std::size_t element = size_of(view.type);
  std::vector<Offset> chosen;
  for (std::int64_t i = 0; i < view.shape[0]; ++i, next += element) {
    Offset row = kind == kDLInt && next[element - 1] >= std::byte{0x80} ? -1 : 0;
    std::memcpy(&row, next, element);
    if (kind != kDLBool && (row < 0 || row >= count))
      fail(Fault::input, "rows: expected 0 to ", count - 1, ", got ", row);
    if (kind != kDLBool || row != 0) chosen.push_back(kind == kDLBool ? i : row);
  }
  return chosen;
}

void gather(Operation& operation, const View& to, const View& from, std::size_t axis, const View& chosen) {
  if (to.bytes() == 0) return;
  const std::int64_t row_bytes = from.strides[axis] * static_cast<std::int64_t>(size_of(from.type));
  constexpr auto kWide = static_cast<std::int64_t>(sizeof(GatherRows::Wide));
  const std::int64_t unit = row_bytes % kWide == 0 ? kWide : static_cast<std::int64_t>(size_of(from.type));
  const std::int64_t outer = Dims(std::span(from.shape.data(), axis)).product();
  run_kernel(operation.device(), operation.stream(),
             GatherRows{make_extent(row_bytes / unit, chosen.shape[0], outer), static_cast<unsigned>(unit),
                        static_cast<Size>(from.shape[axis]), reinterpret_cast<const Offset*>(chosen.data),
                        reinterpret_cast<const char*>(from.data), reinterpret_cast<char*>(to.data)});
}

}  // namespace

void select_rows(Operation& operation, const model::Interface& interface, const Plan& plan, const BatchAxes& axes,
                 const Tensor& rows, Slots& slots) {
  const auto symbol = find_batch_symbol(interface, plan);
  std::vector<Sequence> batched;
  std::vector<View> like;
  for (std::size_t input = 0; input < slots.size(); ++input) {
    if (!slots[input]) continue;
    Slot& slot = *slots[input];
    const auto axis = batch_axis(interface.inputs[input], input, slot.value().view.shape, axes, symbol);
    if (!axis) continue;
    if (slot.padding && slot.padding->axis == *axis) slot = Slot{copy_together(operation, std::array{slot.value()})[0]};
    batched.push_back({input, *axis});
    like.push_back(slot.whole.view);
    if (like.back().shape[*axis] == like[0].shape[batched[0].axis]) continue;
    fail(Fault::input, "'", interface.inputs[input].name, "' has ", like.back().shape[*axis], " rows, but '",
         interface.inputs[batched[0].input].name, "' has ", like[0].shape[batched[0].axis]);
  }
  if (batched.empty()) fail(Fault::input, "the state holds no rows yet");
  std::vector<Offset> listed = read_rows(operation, rows, like[0].shape[batched[0].axis]);
  const View chosen = operation.copy_to(
      operation.device().id(),
      View::dense(listed.data(), kHost, ElementType::int64, {static_cast<std::int64_t>(listed.size())}));
  for (std::size_t i = 0; i < like.size(); ++i) like[i].shape[batched[i].axis] = chosen.shape[0];
  std::vector<Tensor> selected = operation.create_together(like);
  for (std::size_t i = 0; i < like.size(); ++i) {
    Slot& slot = *slots[batched[i].input];
    operation.reads(slot.whole);
    gather(operation, selected[i].view, slot.whole.view, batched[i].axis, chosen);
    slot.whole = std::move(selected[i]);
  }
}

}  // namespace zerobind::state
