#include "base/device_id.hpp"

#include <charconv>

#include "base/error.hpp"

namespace zerobind {

DeviceId device_from_dlpack(DLDevice device) {
  const auto type = device.device_type;
  if (type == kDLCPU || type == kDLCUDAHost) return kHost;
  if ((type == kDLCUDA || type == kDLCUDAManaged) && device.device_id >= 0) return {device.device_id};
  fail(Fault::input, "DLPack device (", static_cast<int>(type), ", ", device.device_id,
       ") is neither the CPU nor a CUDA GPU");
}

DeviceId device_from_name(std::string_view name) {
  constexpr std::string_view kNumbered = "cuda:";
  if (name == "cpu") return kHost;
  if (name == "cuda") return {0};
  if (name.starts_with(kNumbered)) {
    int gpu = -1;
    const auto parsed = std::from_chars(name.begin() + kNumbered.size(), name.end(), gpu);
    if (parsed.ptr == name.end() && gpu >= 0) return {gpu};
  }
  fail(Fault::input, "device: expected 'cuda', 'cuda:N' or 'cpu', got '", name, "'");
}

std::ostream& operator<<(std::ostream& out, DeviceId device) {
  return device.is_host() ? out << "cpu" : out << "cuda:" << device.gpu;
}

}  // namespace zerobind
