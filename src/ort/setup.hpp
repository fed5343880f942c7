#pragma once

#include <vector>

#include "base/device_id.hpp"
#include "environment/finding.hpp"

namespace zerobind::ort {

// All that running on a GPU depends on.
std::vector<Finding> diagnose();

// Loads the CUDA provider, or throws one error that lists the diagnosis's faults, with their fixes.
void prepare_gpu(DeviceId gpu);

}  // namespace zerobind::ort
