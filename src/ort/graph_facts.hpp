#pragma once

#include <set>
#include <string>

#include "model/graph.hpp"

namespace zerobind::ort {

// What ORT's optimised graph says about how it may be run.
struct GraphFacts {
  // Every value that some node reads, in any subgraph.
  std::set<std::string> read_values;
  // ORT copies these outside the stream.
  std::set<std::string> constant_outputs;
  bool subgraph_returns_constant = false;
  // The copies to the host that ORT makes, and waits for, on every run.
  std::size_t downloads = 0;
  // The nodes that make such copies, in subgraphs too.
  std::size_t download_nodes = 0;
  // False if an output's shape may depend on the values in GPU memory.
  bool shapes_repeat = true;
  // Why no run may be recorded. Empty if nothing is against it.
  std::string obstacle;
};

GraphFacts examine(const model::Graph& graph);

}  // namespace zerobind::ort
