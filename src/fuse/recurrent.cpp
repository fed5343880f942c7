#include "fuse/recurrent.hpp"

#include <cctype>

#include "fuse/recurrent_run.hpp"

namespace zerobind::fuse {
namespace {

struct NamedActivation {
  std::string_view name;
  Activation defaults;
  int parameters;
};

constexpr auto kActivations = std::to_array<NamedActivation>({
    {"sigmoid", {Activation::sigmoid, 0, 0}, 0},
    {"tanh", {Activation::hyperbolic, 0, 0}, 0},
    {"relu", {Activation::leaky, 0, 0}, 0},
    {"leakyrelu", {Activation::leaky, 0.01F, 0}, 1},
    {"thresholdedrelu", {Activation::thresholded, 1, 0}, 1},
    {"elu", {Activation::elu, 1, 0}, 1},
    {"affine", {Activation::affine, 1, 0}, 2},
    {"scaledtanh", {Activation::scaled_hyperbolic, 1, 1}, 2},
    {"hardsigmoid", {Activation::hard_sigmoid, 0.2F, 0.5F}, 2},
    {"softsign", {Activation::softsign, 0, 0}, 0},
    {"softplus", {Activation::softplus, 0, 0}, 0},
});

bool read_activations(const model::Node& node, const std::vector<std::string>& defaults, RecurrentLayer& layer) {
  const auto names = node.attribute("activations", defaults);
  const auto alphas = node.attribute("activation_alpha", std::vector<float>());
  const auto betas = node.attribute("activation_beta", std::vector<float>());
  if (names.empty() || names.size() % defaults.size() != 0) return false;
  std::size_t next_alpha = 0;
  std::size_t next_beta = 0;
  std::vector<Activation> all;
  for (std::string name : names) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto* known = std::ranges::find(kActivations, name, &NamedActivation::name);
    if (known == kActivations.end()) return false;
    Activation& activation = all.emplace_back(known->defaults);
    if (known->parameters >= 1 && next_alpha < alphas.size()) activation.alpha = alphas[next_alpha++];
    if (known->parameters >= 2 && next_beta < betas.size()) activation.beta = betas[next_beta++];
  }
  for (std::size_t i = 0; i < 2 * defaults.size(); ++i) {
    layer.cell.activations[i / defaults.size()][i % defaults.size()] = all[i % all.size()];
  }
  return true;
}

bool read_attributes(const model::Node& node, RecurrentLayer& layer) {
  const auto is_set = [&](const char* name) { return node.attribute(name, std::int64_t{0}) != 0; };
  const auto direction = node.attribute("direction", std::string("forward"));
  if (direction != "forward" && direction != "reverse" && direction != "bidirectional") return false;
  layer.directions = direction == "bidirectional" ? 2 : 1;
  layer.is_batch_first = is_set("layout");
  Cell& cell = layer.cell;
  cell.first_is_reversed = direction == "reverse";
  cell.clip = node.attribute("clip", INFINITY);
  cell.couples_input_and_forget = is_set("input_forget");
  cell.is_linear_before_reset = is_set("linear_before_reset");
  if (node.type == "LSTM") {
    cell.gates = Cell::kLstm;
    return read_activations(node, {"Sigmoid", "Tanh", "Tanh"}, layer);
  }
  if (node.type == "GRU") {
    cell.gates = Cell::kGru;
    return read_activations(node, {"Sigmoid", "Tanh"}, layer);
  }
  cell.gates = Cell::kPlain;
  return node.type == "RNN" && read_activations(node, {"Tanh"}, layer);
}

// ORT cannot infer the types of a custom operator that has gaps among its ports, so they are closed up.
bool close_gaps(const std::vector<std::string>& names, std::span<std::optional<std::size_t>> ports,
                std::vector<std::string>& kept) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    if (i >= ports.size()) return false;
    ports[i] = kept.size();
    kept.push_back(names[i]);
  }
  return !kept.empty();
}

}  // namespace

std::optional<Replacement> match_recurrent(const model::Node& node, bool allows_tf32) {
  RecurrentLayer layer;
  layer.allows_tf32 = allows_tf32;
  Replacement replacement;
  if (!node.domain.empty() || !read_attributes(node, layer) ||
      !close_gaps(node.inputs, layer.inputs, replacement.node.inputs) ||
      !close_gaps(node.outputs, layer.outputs, replacement.node.outputs) || !layer.inputs[RecurrentLayer::x] ||
      !layer.inputs[RecurrentLayer::w] || !layer.inputs[RecurrentLayer::r]) {
    return std::nullopt;
  }
  ort::Operator& definition = replacement.definition;
  definition.inputs.resize(replacement.node.inputs.size());
  definition.outputs.resize(replacement.node.outputs.size());
  // On the host, as in ORT, so that a length out of range is an error.
  if (const auto lengths = layer.inputs[RecurrentLayer::lengths])
    definition.inputs[*lengths] = {ElementType::int32, true};
  definition.run = [layer](ort::OperatorCall& call) { run_recurrent(layer, call); };
  return replacement;
}

}  // namespace zerobind::fuse
