#pragma once

#include <cuda.h>

#include "base/view.hpp"

namespace zerobind {

struct PointerFacts {
  DeviceId device;
  bool managed = false;
  ByteRange allocation;  // often a whole segment of a framework's pool
  CUmemoryPool pool = nullptr;
};

// Any address may be asked about. One that CUDA does not know is on the host.
PointerFacts ask_about_pointer(const void* pointer);

}  // namespace zerobind
