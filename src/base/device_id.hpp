#pragma once

#include <dlpack/dlpack.h>

#include <iosfwd>
#include <string_view>

namespace zerobind {

struct DeviceId {
  int gpu = -1;

  bool is_host() const { return gpu < 0; }
  DLDevice dlpack() const { return is_host() ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, gpu}; }
  friend bool operator==(DeviceId, DeviceId) = default;
};

inline constexpr DeviceId kHost{};

DeviceId device_from_dlpack(DLDevice device);
DeviceId device_from_name(std::string_view name);
std::ostream& operator<<(std::ostream& out, DeviceId device);

}  // namespace zerobind
