#include "fuse/nodes/rule.hpp"

namespace zerobind::fuse {
namespace {

bool suits(char letter, ElementType type) {
  const bool is_index = type == ElementType::int64 || type == ElementType::int32;
  switch (letter) {
    case 'N':
      return can_hold(type) && type != ElementType::boolean;
    case 'R':
      return is_real(type);
    case 'B':
      return type == ElementType::boolean;
    case 'I':
    case 'H':
      return is_index;
    case 'h':
      return is_index || type == ElementType::float32;
    default:
      return can_hold(type);
  }
}

bool takes_inputs(const Rule& rule, const model::Node& node, std::span<const std::optional<ElementType>> types) {
  const std::size_t required =
      rule.inputs.ends_with('*') ? node.inputs.size() : std::min(rule.inputs.find('?'), rule.inputs.size());
  if (node.inputs.size() < std::max<std::size_t>(required, 1)) return false;
  std::optional<ElementType> shared;
  for (std::size_t port = 0; port < types.size(); ++port) {
    if (rule.letter(port) == 0) return false;
    if (node.inputs[port].empty() && port >= required) continue;
    const auto type = types[port];
    if (!type || !suits(rule.letter(port), *type)) return false;
    if (std::string_view("TNRh").find(rule.letter(port)) == std::string_view::npos) continue;
    if (shared.value_or(*type) != *type) return false;
    shared = type;
  }
  return true;
}

}  // namespace

Integers NodeCall::integers(std::size_t port, const char* attribute) const {
  return has(port) ? integers_in(input(port)) : node.attribute(attribute, Integers());
}

std::size_t axis_among(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) fail(Fault::input, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

std::vector<bool> mark_axes(const Integers& axes, std::size_t rank) {
  if (rank > kMaxRank) fail(Fault::input, "rank ", rank, " is past the limit of ", kMaxRank);
  std::vector<bool> marked(rank);
  for (const std::int64_t axis : axes) marked[axis_among(axis, rank)] = true;
  return marked;
}

char Rule::letter(std::size_t port) const {
  if (inputs.ends_with('*')) return inputs[0];
  const std::size_t place = port + (port >= inputs.find('?') ? 1 : 0);
  return place < inputs.size() ? inputs[place] : '\0';
}

const Rule* find_rule(const model::Node& node, std::span<const std::optional<ElementType>> types) {
  const auto is_sound = [&](const Rule& rule) {
    const auto is_listed = [&](const auto& attribute) { return model::lists(rule.attributes, attribute.first); };
    return std::ranges::all_of(node.attributes, is_listed) && takes_inputs(rule, node, types) &&
           (rule.accepts == nullptr || rule.accepts(node));
  };
  const bool has_its_outputs = (node.outputs.size() == 1 || (node.type == "Split" && !node.outputs.empty())) &&
                               std::ranges::none_of(node.outputs, &std::string::empty);
  if (!node.domain.empty() || !has_its_outputs) return nullptr;
  for (const auto group : {arithmetic_rules(), layout_rules(), reduction_rules(), product_rules()}) {
    for (const Rule& rule : group) {
      if (rule.type == node.type && is_sound(rule)) return &rule;
    }
  }
  return nullptr;
}

}  // namespace zerobind::fuse
