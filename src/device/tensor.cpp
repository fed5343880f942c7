#include "device/tensor.hpp"

#include "base/overlap.hpp"
#include "device/cuda/cuda_device.hpp"

namespace zerobind {

Storage::Storage(Device& device, std::size_t bytes, Stream stream)
    : device_(device), data_(device.allocate(bytes, stream)), bytes_(bytes) {}

Storage::Storage(Device& device, std::size_t bytes)
    : device_(device), data_(device.allocate_now(bytes)), bytes_(bytes) {}

Storage::Storage(Device& device, Owner owner, std::optional<void*> home)
    : device_(device), owner_(std::move(owner)), home_(home) {}

Storage::~Storage() {
  ignoring_errors([&] {
    const DeviceScope scope(device_);
    device_.retirement().retire({std::move(usage_), data_, std::move(owner_)});
  });
}

void Storage::before_read(Stream stream) {
  const std::scoped_lock lock(mutex_);
  device_.order_after(stream, written_);
}

void Storage::before_write(Stream stream) {
  const std::scoped_lock lock(mutex_);
  usage_.order_before(device_, stream);
}

void Storage::after_read(const Mark& mark) {
  const std::scoped_lock lock(mutex_);
  usage_.add(device_, mark);
}

void Storage::after_write(const Mark& mark) {
  const std::scoped_lock lock(mutex_);
  written_ = mark;
  usage_.add(device_, mark);
}

bool Storage::is_idle() {
  const std::scoped_lock lock(mutex_);
  return usage_.has_passed(device_);
}

void Storage::wait_until_idle() {
  std::unique_lock lock(mutex_);
  Usage pending = usage_;
  lock.unlock();
  pending.wait(device_);
}

Tensor Tensor::empty_pinned(DeviceId gpu, ElementType type, const Dims& shape) {
  check_shape(shape, type);
  auto& device = static_cast<CudaDevice&>(Device::get(gpu));
  const DeviceScope scope(device);
  View view = View::dense(nullptr, kHost, type, shape);
  const Owner memory = device.allocate_pinned(view.bytes());
  view.data = static_cast<std::byte*>(memory.get());
  return {.view = view, .storage = std::make_shared<Storage>(Device::get(kHost), memory, std::nullopt), .pinned = true};
}

void Tensor::check_writable() const {
  check();
  if (read_only) fail(Fault::input, "expected a writable buffer, got a read-only one");
  if (overlaps_itself(view)) {
    fail(Fault::input, "expected a buffer with an address for each element, got shape ", view.shape, " with strides ",
         view.strides);
  }
}

}  // namespace zerobind
