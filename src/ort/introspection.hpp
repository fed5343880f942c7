#pragma once

#include "model/interface.hpp"
#include "ort/api.hpp"

namespace zerobind::ort {

// Refuses, by name, an input or output that is not a tensor of a supported type.
model::Interface read_interface(const Ort::Session& session);

// The nodes that ORT left on the CPU, each as "Type 'name'".
std::vector<std::string> list_cpu_nodes(const Ort::Session& session);

}  // namespace zerobind::ort
