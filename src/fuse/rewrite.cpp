#include "fuse/rewrite.hpp"

#include "fuse/recurrent.hpp"

namespace zerobind::fuse {
namespace {

class Rewriter {
 public:
  Rewriter(model::Document& document, bool allows_tf32) : document_(document), allows_tf32_(allows_tf32) {}

  void visit(const model::Graph& graph) {
    for (const model::Node& node : graph.nodes) {
      for (const model::Graph& subgraph : node.subgraphs) visit(subgraph);
      if (auto found = match_recurrent(node, allows_tf32_)) replace(node, std::move(*found));
    }
  }

  std::vector<ort::Operator> operators;
  std::map<std::string, int> counts;

 private:
  // Each node gets an operator of its own, which holds its attributes.
  void replace(const model::Node& node, Replacement with) {
    with.node.domain = with.definition.domain = ort::kOwnDomain;
    with.node.type = with.definition.type = text(node.type, '_', operators.size());
    document_.replace(node, with.node);
    operators.push_back(std::move(with.definition));
    ++counts[node.type];
  }

  model::Document& document_;
  bool allows_tf32_;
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
  rewriter.visit(result.document->graph());
  if (rewriter.operators.empty()) return {source};

  result.document->import_domain(ort::kOwnDomain, ort::kOwnDomainVersion);
  if (const auto* path = std::get_if<std::filesystem::path>(&source.model)) {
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
