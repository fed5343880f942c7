// Adds to a graph that the caller is capturing.
#pragma once

#include <cuda.h>

#include "device/device.hpp"

namespace zerobind {

// 0 unless the stream is being captured.
std::uint64_t capture_id(CUstream stream);

// A copy of `child` becomes the stream's next work.
void add_to_capture(Stream stream, CUgraph child);

// The owner is released by some later call, once the graph, its copies and their launches have all gone.
void keep_with_capture(Device& device, Stream stream, Owner owner);

}  // namespace zerobind
