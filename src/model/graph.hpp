#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

struct onnx_NodeProto;

namespace zerobind::model {

struct Node;

// The structure of an ONNX graph, without its weights.
struct Graph {
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
  std::map<std::string, std::int64_t> initializer_elements;
};

struct Node {
  using Attribute = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>, std::vector<float>,
                                 std::vector<std::string>>;

  std::string name;
  std::string domain;  // empty for ONNX's own
  std::string type;
  std::vector<std::string> inputs;  // an empty name for one that is left out
  std::vector<Graph> subgraphs = {};
  std::vector<std::string> outputs = {};
  std::map<std::string, Attribute, std::less<>> attributes = {};
  onnx_NodeProto* proto = nullptr;

  template <class Value>
  Value attribute(std::string_view key, const Value& otherwise) const {
    const auto found = attributes.find(key);
    const Value* value = found == attributes.end() ? nullptr : std::get_if<Value>(&found->second);
    return value != nullptr ? *value : otherwise;
  }
};

}  // namespace zerobind::model
