#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace zerobind::model {

struct Node;

// The structure of an ONNX graph, without its weights.
struct Graph {
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
  std::map<std::string, std::int64_t> initializer_elements;
};

struct Node {
  std::string name;
  std::string domain;  // empty for ONNX's own
  std::string type;
  std::vector<std::string> inputs;
  std::vector<Graph> subgraphs;
};

Graph parse_graph(std::string_view serialized_model);

}  // namespace zerobind::model
