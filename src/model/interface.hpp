#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/view.hpp"

namespace zerobind::model {

// An input or output as the model declares it.
struct TensorSpec {
  std::string name;
  ElementType type = ElementType::float32;
  std::optional<Dims> shape;         // nothing if the rank is open; -1 for an open size
  std::vector<std::string> symbols;  // for each axis; empty if it has no name
  bool optional = false;             // of ONNX's optional type
  bool has_default = false;

  bool is_required() const { return !optional && !has_default; }
  bool admits(const Dims& actual) const;
  std::string describe_shape() const;
};

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Metadata {
  std::string producer_name;
  std::string graph_name;
  std::string domain;
  std::string description;
  std::string graph_description;
  std::int64_t version = 0;
  Pairs custom;
};

struct Interface {
  std::vector<TensorSpec> inputs;  // those with defaults come last
  std::vector<TensorSpec> outputs;
  Metadata metadata;
};

template <class Specs>
[[noreturn]] void refuse_unknown_name(const Specs& specs, std::string_view name, const char* role) {
  std::vector<std::string> names;
  names.reserve(specs.size());
  for (const auto& spec : specs) names.push_back(text("'", spec.name, "'"));
  fail(Fault::input, "the model has no ", role, " '", name, "'; it has ", join(names));
}

// An array for the input or output at `index`.
struct Operand {
  std::size_t index = 0;
  View view;
};

}  // namespace zerobind::model
