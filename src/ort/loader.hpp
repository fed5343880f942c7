#pragma once

#include "ort/api.hpp"
#include "ort/cuda_provider.hpp"
#include "ort/graph_facts.hpp"
#include "ort/source.hpp"

namespace zerobind::ort {

struct LoadedModel {
  Ort::Session session{nullptr};
  GraphFacts facts;
  model::Interface interface;
  // What the session calls each input of the interface.
  std::vector<std::string> input_names;
};

// `cuda` is null for the CPU.
LoadedModel load_model(const Source& source, CudaProvider* cuda);

}  // namespace zerobind::ort
