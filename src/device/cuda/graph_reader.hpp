#pragma once

#include <cuda.h>

#include <vector>

#include "device/cuda/cuda_device.hpp"
#include "device/program.hpp"

namespace zerobind {

using HostBlock = std::vector<std::byte>;

// Turns a captured graph into a program. `staging` is the host memory that was handed out during the capture, the
// only host memory whose bytes are known to be those that were meant. Throws, with the reason, if the graph holds
// anything that could not be replayed safely.
Program read_graph(const CudaDevice& device, CUgraph graph, std::span<const HostBlock> staging);

}  // namespace zerobind
