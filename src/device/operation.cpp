#include "device/operation.hpp"

namespace zerobind {

Operation::Operation(Device& device, void* stream, TransferCounts& counts)
    : device_(device), scope_(device), stream_(device.stream(stream)), counts_(counts) {
  device.retirement().collect(stream_);
}

Operation::~Operation() {
  ignoring_errors([&] { finish(); });
}

void Operation::finish() {
  for (const auto& [device, memory] : temporaries_) device->free(memory, stream_);
  if (joined_.empty() && uses_.empty() && held_.empty()) return;
  Mark end = device_.mark(stream_);
  // Someone may be waiting to reuse foreign memory, so a late mark will not do.
  if (!held_.empty() || std::ranges::any_of(uses_, [](const Use& use) { return use.storage->is_foreign(); })) {
    device_.pin(end);
  }
  for (const Stream other : joined_) device_.order_after(other, end);
  for (const Use& use : uses_) use.writes ? use.storage->after_write(end) : use.storage->after_read(end);
  for (Owner& owner : held_) {
    Retirement::Item item{{}, nullptr, std::move(owner)};
    item.usage.add(device_, end);
    device_.retirement().retire(std::move(item));
  }
}

void Operation::join(void* other_stream) {
  const Stream other = device_.stream(other_stream);
  if (other.id == stream_.id || std::ranges::find(joined_, other.id, &Stream::id) != joined_.end()) return;
  device_.order_after(stream_, other);
  joined_.push_back(other);
}

void Operation::reads(const Tensor& tensor) { use(tensor, false); }
void Operation::writes(const Tensor& tensor) { use(tensor, true); }

void Operation::use(const Tensor& tensor, bool writes) {
  if (!tensor.storage || tensor.view.device.is_host()) return;
  if (const auto home = tensor.storage->home()) join(*home);
  writes ? tensor.storage->before_write(stream_) : tensor.storage->before_read(stream_);
  uses_.push_back({tensor.storage, writes});
}

Tensor Operation::create(DeviceId place, ElementType type, const Dims& shape) {
  Tensor tensor = Tensor::empty(Device::get(place), type, shape, stream_);
  if (!place.is_host()) uses_.push_back({tensor.storage, true});
  return tensor;
}

View Operation::temporary(DeviceId place, ElementType type, const Dims& shape) {
  View view = View::dense(nullptr, place, type, shape);
  Device& owner = Device::get(place);
  view.data = owner.allocate(view.bytes(), stream_);
  temporaries_.emplace_back(&owner, view.data);
  return view;
}

bool Operation::is_direct(const View& view) const {
  return view.is_dense() && view.is_aligned(Device::get(view.device).alignment(view.type));
}

View Operation::dense_copy(const View& from) {
  if (from.is_dense()) return from;
  const View dense = temporary(from.device, from.type, from.shape);
  copy(dense, from);
  return dense;
}

void Operation::copy(const View& to, const View& from) { copy(std::span(&to, 1), std::span(&from, 1)); }

void Operation::copy(std::span<const View> to, std::span<const View> from) {
  std::vector<Segment> batch;
  std::vector<std::pair<const View*, View>> to_spread;
  bool downloaded = false;
  for (std::size_t i = 0; i < to.size(); ++i) {
    const std::size_t bytes = to[i].bytes();
    if (bytes == 0) continue;
    if (to[i].device == from[i].device) {
      if (to[i].device == device_.id() && to[i].is_dense() && from[i].is_dense()) {
        batch.push_back({to[i].data, from[i].data, bytes});
      } else {
        Device::get(to[i].device).copy(to[i], from[i], stream_);
      }
      if (to[i].device == device_.id()) ++counts_.device_copies;
      continue;
    }
    View landing = to[i];
    if (!landing.is_dense()) {
      landing = temporary(landing.device, landing.type, landing.shape);
      to_spread.emplace_back(&to[i], landing);
    }
    const Segment segment{landing.data, dense_copy(from[i]).data, bytes};
    ++counts_.host_copies;
    if (landing.device.is_host()) {
      device_.download(segment, stream_);
      downloaded = true;
    } else if (device_.upload(segment, stream_)) {
      ++counts_.host_waits;
    }
  }
  if (!batch.empty()) device_.copy(batch, stream_);
  if (downloaded) wait();
  for (const auto& [destination, landing] : to_spread) copy(*destination, landing);
}

void Operation::wait() {
  device_.wait_for(stream_);
  if (!device_.id().is_host()) ++counts_.host_waits;
}

void copy_tensor(const Tensor& to, const Tensor& from, void* stream) {
  const View& target = to.view;
  const View& source = from.view;
  if (target.shape != source.shape || target.type != source.type) {
    fail(Fault::input, "cannot copy ", source.type, source.shape, " into ", target.type, target.shape);
  }
  if (target.device != source.device && !target.device.is_host() && !source.device.is_host()) {
    fail(Fault::input, "cannot copy from ", source.device, " to ", target.device, ": move it with its own framework");
  }
  from.check();
  to.check_writable();
  TransferCounts uncounted;
  Operation operation(Device::get(target.device.is_host() ? source.device : target.device), stream, uncounted);
  operation.reads(from);
  operation.writes(to);
  if (!target.range().intersects(source.range())) {
    operation.copy(target, source);
    return;
  }
  const View between = operation.temporary(source.device, source.type, source.shape);
  operation.copy(between, source);
  operation.copy(target, between);
}

}  // namespace zerobind
