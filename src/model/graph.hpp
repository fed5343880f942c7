#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/dims.hpp"
#include "base/element_type.hpp"

struct onnx_GraphProto;
struct onnx_NodeProto;

namespace zerobind::model {

struct Constant {
  static constexpr std::int64_t kMostRead = 1024;

  // Each is missing where it is past what zerobind handles.
  std::optional<ElementType> type;
  std::optional<Dims> shape;
  // Only for one that is in the file itself, with at most kMostRead elements.
  std::optional<std::vector<std::byte>> bytes = std::nullopt;

  friend bool operator==(const Constant&, const Constant&) = default;
};

struct Node;

// The structure of an ONNX graph, without its weights.
struct Graph {
  std::vector<Node> nodes;
  std::vector<std::string> outputs = {};
  std::map<std::string, Constant> initializers = {};
  std::vector<std::string> inputs = {};
  // Of the tensors that the file declares.
  std::map<std::string, ElementType> types = {};
  onnx_GraphProto* proto = nullptr;
};

struct Node {
  // The first stands for any other kind.
  using Attribute = std::variant<std::monostate, std::int64_t, float, std::string, std::vector<std::int64_t>,
                                 std::vector<float>, std::vector<std::string>, Constant>;

  std::string name;
  std::string domain;  // empty for ONNX's own
  std::string type;
  std::vector<std::string> inputs;  // an empty name for one that is left out
  std::vector<Graph> subgraphs = {};
  std::vector<std::string> outputs = {};
  std::map<std::string, Attribute, std::less<>> attributes = {};
  onnx_NodeProto* proto = nullptr;

  template <class Value>
  const Value* find(std::string_view key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? nullptr : std::get_if<Value>(&found->second);
  }

  template <class Value>
  Value attribute(std::string_view key, const Value& otherwise) const {
    const Value* value = find<Value>(key);
    return value != nullptr ? *value : otherwise;
  }
};

// Whether a list such as " Abs Add " has the word.
inline bool lists(std::string_view words, const std::string& word) {
  return word.find(' ') == std::string::npos && words.find(" " + word + " ") != std::string_view::npos;
}

}  // namespace zerobind::model
