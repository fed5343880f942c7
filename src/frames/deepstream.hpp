// What the numbers in DeepStream's NvBufSurface mean. Its structs are read in zerobind/deepstream.h.
#pragma once

#include "base/device_id.hpp"

namespace zerobind::frames {

struct DeepStreamFormat {
  int code;
  const char* format;
  const char* color_space;  // null for RGB and grey
  bool is_full_range;
};

const DeepStreamFormat& find_deepstream_format(int code);
// Refuses, by name, memory that CUDA cannot read through a pitched pointer.
DeviceId deepstream_device(int memory_type, int layout, int gpu);

}  // namespace zerobind::frames
