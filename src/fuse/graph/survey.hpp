// What can be known about a graph's values before any shape is.
#pragma once

#include <unordered_map>

#include "fuse/graph/types.hpp"
#include "fuse/nodes/rule.hpp"

namespace zerobind::fuse {

enum class Origin : std::uint8_t {
  known,       // a small constant, whose bytes we have
  weight,      // any other constant. ORT folds the nodes that make it.
  shapes,      // follows from shapes and known constants by our rules
  ort_shapes,  // the same, by some operator that only ORT has
  data
};

struct Fact {
  MaybeType type;
  Origin origin = Origin::data;
  Dims shape = {};  // of a known one, and of a weight that is in the file
  std::vector<std::byte> bytes = {};
  std::optional<std::size_t> producer = std::nullopt;  // a node of this graph
};

class Survey {
 public:
  struct Entry {
    const model::Node* node;
    // Null if we cannot evaluate it.
    const Rule* rule;
    Origin origin;
    // Its inputs, and what its subgraphs read.
    std::vector<std::string> reads;

    bool reads_only_shape(std::size_t port) const { return rule != nullptr && rule->letter(port) == 'S'; }
    bool reads_on_host(std::size_t port) const {
      return rule != nullptr && (rule->letter(port) == 'H' || rule->letter(port) == 'h');
    }
  };

  // `outer` is for a subgraph.
  Survey(const model::Graph& graph, std::int64_t operator_set, const Survey* outer);

  const model::Graph& graph() const { return graph_; }
  std::int64_t operator_set() const { return operator_set_; }
  // Whether each value is defined once, before it is read, and with the type that is declared for it.
  bool is_sound() const { return is_sound_; }
  const std::vector<Entry>& entries() const { return entries_; }
  const Fact& fact(const std::string& name) const;

 private:
  void add(const model::Node& node);
  Origin classify(Entry& entry) const;
  std::vector<Fact> fold(const Entry& entry) const;
  void define(const std::string& name, Fact fact);

  const model::Graph& graph_;
  std::int64_t operator_set_;
  std::unordered_map<std::string, Fact> facts_;
  std::vector<Entry> entries_;
  bool is_sound_ = true;
};

}  // namespace zerobind::fuse
