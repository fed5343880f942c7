// Loads and starts the kernels that a plan asks for.
#pragma once

#include "device/device.hpp"
#include "fuse/plan/schedule.hpp"

namespace zerobind::fuse {

bool has_tf32_instructions(Device& device);
std::vector<void*> load_kernels(Device& device, std::span<const std::string> sources);
void start_kernel(Device& device, Stream stream, const KernelStep& step, std::vector<std::byte> arguments);

}  // namespace zerobind::fuse
