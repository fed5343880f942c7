// Runs the kernels whose source a plan has written.
#pragma once

#include "device/device.hpp"
#include "fuse/plan/schedule.hpp"

namespace zerobind::fuse {

bool has_tf32_instructions(Device& device);
// Gives each kernel step its function in place of its source.
void load_kernels(Device& device, Schedule& schedule);
void start_kernel(Device& device, Stream stream, const KernelStep& step, std::vector<std::byte> arguments);

}  // namespace zerobind::fuse
