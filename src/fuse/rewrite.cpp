#include "fuse/rewrite.hpp"

#include <unordered_set>

#include "fuse/batched_product.hpp"
#include "fuse/graph/extract.hpp"
#include "fuse/recurrent.hpp"
#include "fuse/region_operator.hpp"

namespace zerobind::fuse {
namespace {

// ORT sizes a loop's outputs from the shapes that it infers at load, which our operators hide.
bool has_loop(const model::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const model::Node& node) {
    return node.type == "If" ? std::ranges::any_of(node.subgraphs, has_loop) : !node.subgraphs.empty();
  });
}

class Rewriter {
 public:
  Rewriter(model::Document& document, bool allows_tf32)
      : document_(document), allows_tf32_(allows_tf32), convolutions_(std::make_shared<Convolutions>(allows_tf32)) {}

  void replace_recurrent_nodes(const model::Graph& graph) {
    for (const model::Node& node : graph.nodes) {
      for (const model::Graph& subgraph : node.subgraphs) replace_recurrent_nodes(subgraph);
      auto found = match_recurrent(node, allows_tf32_);
      if (!found) continue;
      adopt(node.type, std::move(found->definition), found->node);
      document_.replace(node, found->node);
      ++counts[node.type];
    }
  }

  void fuse_regions(const model::Graph& graph, const Survey* outer, bool is_allowed) {
    // Before this, operators broadcast in another way.
    constexpr std::int64_t kFirstOperatorSet = 7;
    const Survey survey(graph, document_.operator_set(), outer);
    if (!survey.is_sound()) return;
    is_allowed = is_allowed && !has_loop(graph) && survey.operator_set() >= kFirstOperatorSet;
    for (const model::Node& node : graph.nodes) {
      for (const model::Graph& subgraph : node.subgraphs) fuse_regions(subgraph, &survey, is_allowed);
    }
    const auto places = is_allowed ? partition(survey) : std::vector<Placement>(graph.nodes.size());
    for (std::size_t node = 0; node < places.size(); ++node) {
      if (!places[node].is_taken) replace_if_product_of_batches(survey, survey.entries()[node]);
    }
    if (std::ranges::any_of(places, &Placement::is_taken)) document_.set_nodes(graph, list_nodes(survey, places));
  }

  std::vector<ort::Operator> operators;
  std::map<std::string, int> counts;

 private:
  using Nodes = std::vector<onnx_NodeProto*>;
  using Names = std::unordered_set<std::string>;

  // Each node gets an operator of its own, which holds its attributes.
  void adopt(const std::string& kind, ort::Operator definition, model::Node& node) {
    node.domain = definition.domain = ort::kOwnDomain;
    node.type = definition.type = text(kind, '_', operators.size());
    operators.push_back(std::move(definition));
  }

  void replace_if_product_of_batches(const Survey& survey, const Survey::Entry& entry) {
    const model::Node& node = *entry.node;
    if (!node.domain.empty() || node.type != "MatMul" || node.inputs.size() != 2 || entry.origin <= Origin::weight)
      return;
    const Fact& left = survey.fact(node.inputs[0]);
    const Fact& right = survey.fact(node.inputs[1]);
    const MaybeType type = left.type ? left.type : right.type;
    const auto is_one_matrix = [](const Fact& fact) { return fact.shape.size() == 1 || fact.shape.size() == 2; };
    if (!type || (!is_real(*type) && type != ElementType::float64) || is_one_matrix(left) || is_one_matrix(right))
      return;
    model::Node replacement = node;
    adopt(node.type, make_batched_product(*type, allows_tf32_), replacement);
    document_.replace(node, replacement);
    ++counts[node.type];
  }

  // Works back from the outputs, so that a region writes only what is read after it.
  Nodes list_nodes(const Survey& survey, std::span<const Placement> places) {
    std::map<int, std::vector<std::size_t>, std::greater<>> levels;
    for (std::size_t node = places.size(); node-- > 0;) levels[places[node].level].push_back(node);
    Names needed(survey.graph().outputs.begin(), survey.graph().outputs.end());
    const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
    Nodes backwards;
    for (const auto& [level, nodes] : levels) {
      std::vector<std::string> outputs;
      for (const std::size_t node : nodes) {
        const Survey::Entry& entry = survey.entries()[node];
        const bool is_ours_too = entry.origin == Origin::known || entry.origin == Origin::shapes;
        if (places[node].is_taken || (is_ours_too && std::ranges::none_of(entry.node->outputs, is_needed))) continue;
        needed.insert(entry.reads.begin(), entry.reads.end());
        backwards.push_back(entry.node->proto);
      }
      for (const std::size_t node : nodes) {
        if (places[node].is_taken)
          std::ranges::copy_if(survey.entries()[node].node->outputs, std::back_inserter(outputs), is_needed);
      }
      if (!outputs.empty()) add_region(extract_region(survey, places, outputs), backwards, needed);
    }
    return {backwards.rbegin(), backwards.rend()};
  }

  void add_region(Region region, Nodes& backwards, Names& needed) {
    model::Node node;
    Nodes transpositions;
    for (const Region::Input& input : region.inputs) {
      needed.insert(input.name);
      node.inputs.push_back(input.order ? text("zerobind.", operators.size(), '.', input.slot) : input.name);
      // ORT folds it as it loads the model.
      if (!input.order) continue;
      transpositions.push_back(
          document_.create({.name = {},
                            .domain = {},
                            .type = "Transpose",
                            .inputs = {input.name},
                            .outputs = {node.inputs.back()},
                            .attributes = {{"perm", Integers(input.order->begin(), input.order->end())}}}));
    }
    for (const Region::Port& output : region.outputs) node.outputs.push_back(output.name);
    for (const Region::Step& step : region.steps) {
      if (!step.follows_from_shapes) ++counts[step.node.type];
    }
    adopt("Region", make_operator(std::move(region), allows_tf32_, convolutions_), node);
    backwards.push_back(document_.create(node));
    backwards.insert(backwards.end(), transpositions.begin(), transpositions.end());
  }

  model::Document& document_;
  bool allows_tf32_;
  std::shared_ptr<Convolutions> convolutions_;
};

bool allows_tf32(const model::Pairs& provider_options) {
  return std::ranges::none_of(provider_options, [](const auto& option) {
    return option.first == "use_tf32" && (option.second == "0" || option.second == "False" || option.second == "false");
  });
}

}  // namespace

Rewrite rewrite(const ort::Source& source) {
  Rewrite result{source};
  try {
    std::visit([&](const auto& model) { result.document = std::make_unique<model::Document>(model); }, source.model);
  } catch (const Error&) {
    // ORT reads other formats too, and says what is wrong with the rest.
    return result;
  }
  Rewriter rewriter(*result.document, allows_tf32(source.provider_options));
  rewriter.replace_recurrent_nodes(result.document->graph());
  rewriter.fuse_regions(result.document->graph(), nullptr, true);
  if (rewriter.operators.empty()) return {source};

  result.document->import_domain(ort::kOwnDomain, ort::kOwnDomainVersion);
  if (result.document->refer_to_weights_as(ort::Source::kDataName)) {
    result.source.data = result.document->bytes();
  } else if (const auto* path = std::get_if<std::filesystem::path>(&source.model)) {
    result.source.data_folder = result.document->settle_data_folder(*path);
  }
  result.source.model = result.document->serialize();
  result.source.operators = std::move(rewriter.operators);
  for (const auto& [type, count] : rewriter.counts) {
    result.summary += text(result.summary.empty() ? "" : ", ", count, ' ', type);
  }
  return result;
}

}  // namespace zerobind::fuse
