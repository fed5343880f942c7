// Whether the driver, the GPUs and NVIDIA's libraries suit ORT's CUDA provider.
#pragma once

#include <vector>

#include "environment/finding.hpp"

namespace zerobind {

// What the provider was built for. Throws a SetupFault if there is no provider.
int cuda_major_version();

Finding examine_driver(int cuda_major);
// One for each GPU, in order. The driver must be usable.
std::vector<Finding> examine_gpus(int cuda_major);
// Loads them too, so that the provider finds those that pip installed.
std::vector<Finding> examine_cuda_libraries();

}  // namespace zerobind
