// What ONNX's operators mean, in terms of values.
#pragma once

#include "fuse/plan/builder.hpp"
#include "model/graph.hpp"

namespace zerobind::fuse {

using Integers = std::vector<std::int64_t>;

// One node, with the values of its inputs.
struct NodeCall {
  Builder& builder;
  const model::Node& node;
  std::int64_t operator_set;
  std::span<Value* const> inputs;  // null for one that is left out
  // After the first, which the rule returns.
  std::vector<Value> more_outputs = {};

  bool has(std::size_t port) const { return port < inputs.size() && inputs[port] != nullptr; }
  Value& input(std::size_t port = 0) const { return *inputs[port]; }
  std::int64_t integer(const char* attribute, std::int64_t otherwise) const {
    return node.attribute(attribute, otherwise);
  }
  // From an input on the host, or from the attribute that it was in earlier operator sets. Empty if there is neither.
  Integers integers(std::size_t port, const char* attribute = "") const;
  // A scalar of the first input's type.
  Value number(float value) const { return host_number(input().type(), value); }

  Value operator()(Function function, const auto&... operands) const { return builder.apply(function, operands...); }
};

// Both count negative axes from the end, and refuse those that are out of range.
std::size_t axis_among(std::int64_t axis, std::size_t rank);
std::vector<bool> mark_axes(const Integers& axes, std::size_t rank);

// For a convolution or a pooling. 0 if its attributes do not say.
std::size_t count_window_axes(const model::Node& node);

struct Rule {
  enum class Kind : std::uint8_t {
    alias,  // costs ORT no launch
    lazy,   // becomes part of an expression
    copy,
    reduction,  // part of an expression too, but never on the host
    window,
    product
  };

  std::string_view type;
  // A letter for each input. T, N, R and h must be of one type.
  //   T any type   N a number   R a real number   B bool   I an index   A any type, of its own
  //   H integers on the host   h a number on the host   S only its shape and type are read
  //   ? the rest may be left out   * the last may be repeated
  std::string_view inputs;
  // A node with any other is left alone.
  std::string_view attributes;
  Kind kind;
  Value (*evaluate)(NodeCall& call);
  bool (*accepts)(const model::Node& node) = nullptr;

  // 0 past the last.
  char letter(std::size_t port) const;
  bool runs_on_host() const { return kind <= Kind::copy; }
};

std::span<const Rule> arithmetic_rules();
std::span<const Rule> layout_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> product_rules();

// Null unless the node, with inputs of these types, is exactly what a rule covers.
const Rule* find_rule(const model::Node& node, std::span<const std::optional<ElementType>> types);

}  // namespace zerobind::fuse
