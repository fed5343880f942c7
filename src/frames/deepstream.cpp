#include "frames/deepstream.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace zerobind::frames {
namespace {

constexpr auto kFormats = std::to_array<DeepStreamFormat>({
    {1, "grey", nullptr, false},   {2, "i420", "bt601", false},        {3, "yv12", "bt601", false},
    {4, "i420", "bt601", true},    {6, "nv12", "bt601", false},        {7, "nv12", "bt601", true},
    {8, "nv21", "bt601", false},   {19, "rgba", nullptr, false},       {20, "bgra", nullptr, false},
    {21, "argb", nullptr, false},  {22, "abgr", nullptr, false},       {23, "rgba", nullptr, false},
    {24, "bgra", nullptr, false},  {25, "argb", nullptr, false},       {26, "abgr", nullptr, false},
    {27, "rgb", nullptr, false},   {28, "bgr", nullptr, false},        {29, "p010", "bt601", false},
    {31, "i420", "bt709", false},  {32, "i420", "bt709", true},        {33, "nv12", "bt709", false},
    {34, "nv12", "bt709", true},   {35, "i420", "bt2020", false},      {36, "nv12", "bt2020", false},
    {37, "p010", "bt601", true},   {38, "p010", "bt709", false},       {39, "p010", "bt709", true},
    {40, "p010", "bt2020", false}, {42, "rgb_planar", nullptr, false}, {43, "bgr_planar", nullptr, false},
});

}  // namespace

const DeepStreamFormat& find_deepstream_format(int code) {
  const auto* found = std::ranges::find(kFormats, code, &DeepStreamFormat::code);
  if (found != kFormats.end()) return *found;
  fail(Fault::input, "NvBufSurfaceColorFormat ", code,
       " is not supported. Convert to NV12 or RGBA with nvvideoconvert.");
}

DeviceId deepstream_device(int memory_type, int layout, int gpu) {
  constexpr std::array kNames{"DEFAULT",       "CUDA_PINNED", "CUDA_DEVICE", "CUDA_UNIFIED",
                              "SURFACE_ARRAY", "HANDLE",      "SYSTEM",      "CUDA_ARRAY"};
  constexpr int kPinned = 1;
  constexpr int kUnified = 3;
  if (memory_type < 0 || memory_type > kUnified) {
    const auto index = static_cast<std::size_t>(memory_type);
    fail(Fault::input, "the surface's memory is ",
         index < kNames.size() ? text("NVBUF_MEM_", kNames[index]) : text("of type ", memory_type),
         ", but it must be NVBUF_MEM_CUDA_DEVICE, NVBUF_MEM_CUDA_UNIFIED or NVBUF_MEM_CUDA_PINNED");
  }
  if (layout != 0) fail(Fault::input, "the surface is NVBUF_LAYOUT_BLOCK_LINEAR, but it must be NVBUF_LAYOUT_PITCH");
  return memory_type == kPinned ? kHost : device_from_dlpack({kDLCUDA, gpu});
}

}  // namespace zerobind::frames
