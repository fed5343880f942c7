#include "device/device.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "device/cpu/cpu_device.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/cuda/pointers.hpp"
#include "environment/driver.hpp"

namespace zerobind {

namespace {

constexpr int kMaxGpus = 64;
std::array<std::atomic<Device*>, kMaxGpus> gpus;

}  // namespace

Device& Device::get(DeviceId id) {
  // Never destroyed: tensors may be released after static destructors have run.
  static auto* const cpu = new CpuDevice;
  if (id.is_host()) return *cpu;

  static std::mutex opening;
  if (id.gpu >= kMaxGpus) fail(Fault::setup, "there is no device ", id);
  auto& gpu = gpus[static_cast<std::size_t>(id.gpu)];
  if (gpu == nullptr) {
    const std::scoped_lock lock(opening);
    if (gpu == nullptr) gpu = new CudaDevice(id);
  }
  return *gpu;
}

std::vector<Device*> Device::open_gpus() {
  std::vector<Device*> open(gpus.begin(), gpus.end());
  std::erase(open, nullptr);
  return open;
}

void Device::order_after(Stream later, Stream earlier) {
  if (later.id == earlier.id) return;
  Mark end = mark(earlier);
  order_after(later, end);
}

std::byte* Device::allocate_now(std::size_t bytes) {
  std::byte* memory = allocate(bytes, idle_stream());
  wait_for(idle_stream());
  return memory;
}

bool pools_memory() {
  static const bool pools = std::getenv("ZEROBIND_NO_POOLING") == nullptr;
  return pools;
}

void refuse_capture(Stream stream, std::string_view reason) {
  if (stream.capture != 0) fail(Fault::other, "this call cannot be captured into a CUDA graph, because ", reason);
}

void check_device(const View& view, DeviceId device) {
  if (view.device == device || view.device.is_host()) return;
  fail(Fault::input, "expected an array on ", device, ", where the work is done, got one on ", view.device);
}

void check_address(const View& view) {
  if (view.shape.product() == 0 || (view.device.is_host() && !driver_has_started())) return;
  const PointerFacts facts = ask_about_pointer(view.data);
  if (facts.managed) return;
  if (facts.device != view.device) {
    fail(Fault::input, "the address is labelled ", view.device, ", but its memory is on ", facts.device);
  }
  if (!view.device.is_host() && !facts.allocation.contains(view.range())) {
    fail(Fault::input, "shape ", view.shape, " with strides ", view.strides, " runs past the end of its allocation");
  }
}

}  // namespace zerobind
