#include "fuse/graph/survey.hpp"

#include <set>

namespace zerobind::fuse {
namespace {

Fact of_constant(const model::Constant& constant) {
  // More real numbers than this are weights, and not sizes or scales.
  constexpr std::int64_t kMostReals = 16;
  const bool is_known = constant.bytes && can_hold(*constant.type) &&
                        (!is_real(*constant.type) || constant.shape->product() <= kMostReals);
  return is_known ? Fact{constant.type, Origin::known, *constant.shape, *constant.bytes}
                  : Fact{constant.type, Origin::weight, constant.shape.value_or(Dims())};
}

template <class Number>
model::Constant constant_of(ElementType type, const Dims& shape, std::span<const Number> numbers) {
  const auto bytes = std::as_bytes(numbers);
  return {type, shape, std::vector(bytes.begin(), bytes.end())};
}

model::Constant read_constant_node(const model::Node& node) {
  using enum ElementType;
  if (const auto* tensor = node.find<model::Constant>("value")) return *tensor;
  if (const auto* one = node.find<std::int64_t>("value_int")) return constant_of(int64, {}, std::span(one, 1));
  if (const auto* one = node.find<float>("value_float")) return constant_of(float32, {}, std::span(one, 1));
  if (const auto* all = node.find<Integers>("value_ints"))
    return constant_of(int64, {std::ssize(*all)}, std::span(*all));
  if (const auto* all = node.find<std::vector<float>>("value_floats"))
    return constant_of(float32, {std::ssize(*all)}, std::span(*all));
  return {};
}

void find_outer_reads(const model::Graph& graph, std::set<std::string>& found) {
  std::set<std::string> reads(graph.outputs.begin(), graph.outputs.end());
  for (const model::Node& node : graph.nodes) {
    reads.insert(node.inputs.begin(), node.inputs.end());
    for (const model::Graph& subgraph : node.subgraphs) find_outer_reads(subgraph, reads);
  }
  for (const std::string& input : graph.inputs) reads.erase(input);
  for (const auto& [name, constant] : graph.initializers) reads.erase(name);
  for (const model::Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) reads.erase(output);
  }
  found.merge(reads);
}

}  // namespace

Survey::Survey(const model::Graph& graph, std::int64_t operator_set, const Survey* outer)
    : graph_(graph), operator_set_(operator_set) {
  if (outer != nullptr) {
    std::set<std::string> names;
    find_outer_reads(graph, names);
    for (const std::string& name : names) {
      Fact& fact = facts_[name] = outer->fact(name);
      fact.producer.reset();
      if (fact.origin == Origin::shapes) fact.origin = Origin::ort_shapes;
    }
  }
  for (const auto& [name, constant] : graph.initializers) facts_[name] = of_constant(constant);
  // One with an initializer too is not constant.
  for (const std::string& name : graph.inputs) {
    facts_.erase(name);
    define(name, {});
  }
  for (const model::Node& node : graph.nodes) add(node);
}

const Fact& Survey::fact(const std::string& name) const {
  static const Fact unknown;
  const auto found = facts_.find(name);
  return found != facts_.end() ? found->second : unknown;
}

void Survey::define(const std::string& name, Fact fact) {
  if (const auto declared = graph_.types.find(name); declared != graph_.types.end()) {
    // ORT says what is wrong with a model that contradicts itself.
    if (fact.type.value_or(declared->second) != declared->second) is_sound_ = false;
    fact.type = declared->second;
  }
  if (!name.empty() && !facts_.emplace(name, std::move(fact)).second) is_sound_ = false;
}

Origin Survey::classify(Entry& entry) const {
  std::set<Origin> origins;
  for (std::size_t port = 0; port < entry.reads.size(); ++port) {
    if (entry.reads[port].empty()) continue;
    const Origin origin = fact(entry.reads[port]).origin;
    if (entry.reads_on_host(port) && origin != Origin::known && origin != Origin::shapes) entry.rule = nullptr;
    const bool is_measured = entry.reads_only_shape(port) || entry.node->type == "Shape" || entry.node->type == "Size";
    origins.insert(is_measured && origin != Origin::known ? Origin::shapes : origin);
  }
  const bool has_weights = origins.contains(Origin::weight);
  if (origins.empty() || *origins.rbegin() == Origin::data) return Origin::data;
  if (*origins.rbegin() <= Origin::weight)
    return has_weights || entry.rule == nullptr || !entry.rule->runs_on_host() ? Origin::weight : Origin::known;
  if (has_weights) return Origin::data;
  return entry.rule != nullptr && entry.rule->runs_on_host() && !origins.contains(Origin::ort_shapes)
             ? Origin::shapes
             : Origin::ort_shapes;
}

// Empty if it is better left to ORT.
std::vector<Fact> Survey::fold(const Entry& entry) const try {
  Schedule unused;
  const Abilities abilities;
  Builder builder(unused, abilities);
  std::vector<Value> inputs;
  inputs.reserve(entry.reads.size());
  std::vector<Value*> given;
  for (const std::string& name : entry.reads) {
    const Fact& input = fact(name);
    given.push_back(name.empty() ? nullptr : &inputs.emplace_back(host_value(*input.type, input.shape, input.bytes)));
  }
  NodeCall call{builder, *entry.node, operator_set_, given};
  std::vector values{entry.rule->evaluate(call)};
  values.insert(values.end(), call.more_outputs.begin(), call.more_outputs.end());
  std::vector<Fact> results;
  for (const Value& value : values) {
    if (!builder.suits_host(value.shape) || !value.is_on_host()) return {};
    const Value dense = host_value(value.type(), value.shape, {});
    builder.assign(dense.arrays[0], value);
    results.push_back(of_constant({value.type(), value.shape, dense.arrays[0].buffer->host_bytes}));
  }
  return results;
} catch (const Error&) {
  return {};
}

void Survey::add(const model::Node& node) {
  std::vector<MaybeType> types;
  types.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) types.push_back(fact(name).type);
  const MaybeType first_type = infer_type(node, 0, types);
  Entry entry{&node, first_type && can_hold(*first_type) ? find_rule(node, types) : nullptr, Origin::weight,
              node.inputs};
  std::set<std::string> captured;
  for (const model::Graph& subgraph : node.subgraphs) find_outer_reads(subgraph, captured);
  entry.reads.insert(entry.reads.end(), captured.begin(), captured.end());
  for (const std::string& name : entry.reads) is_sound_ = is_sound_ && (name.empty() || facts_.contains(name));

  std::vector<Fact> results;
  if (node.domain.empty() && node.type == "Constant") {
    results.push_back(of_constant(read_constant_node(node)));
    entry.origin = Origin::known;
  } else if (entry.origin = classify(entry); entry.origin == Origin::known) {
    results = fold(entry);
    if (results.empty()) entry.origin = Origin::weight;
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    Fact result = i < results.size() ? std::move(results[i]) : Fact{infer_type(node, i, types), entry.origin};
    result.producer = entries_.size();
    define(node.outputs[i], std::move(result));
  }
  entries_.push_back(std::move(entry));
}

}  // namespace zerobind::fuse
