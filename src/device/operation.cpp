#include "device/operation.hpp"

#include <bit>

#include "base/trace.hpp"
#include "device/cuda/callers_graph.hpp"

namespace zerobind {

Operation::Operation(Device& device, void* stream, TransferCounts& counts)
    : device_(device), scope_(device), stream_(device.stream(stream)), counts_(counts) {
  if (stream_.foreign_context != nullptr) {
    stream_ = kLegacyStream;
    join(stream);
  }
  if (!is_captured()) device.retirement().collect(stream_);
}

Operation::Operation(const Operation& captured, Stream side)
    : device_(captured.device_), scope_(device_), stream_(side), counts_(captured.counts_) {}

Operation::~Operation() {
  ignoring_errors([&] { finish(); });
}

void Operation::finish() {
  for (const auto& [device, memory] : temporaries_) {
    if (memory != nullptr) device->free(memory, stream_);
  }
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
  if (other.capture != stream_.capture) {
    // A graph is ordered by the stream that it is launched on.
    return refuse_capture(other, "one of its streams is being captured and another is not");
  }
  device_.order_after(stream_, other);
  joined_.push_back(other);
}

void Operation::hold(Owner owner) {
  if (is_captured()) return keep_with_capture(device_, stream_, std::move(owner));
  held_.push_back(std::move(owner));
}

void Operation::reads(const Tensor& tensor) { use(tensor, false); }
void Operation::writes(const Tensor& tensor) { use(tensor, true); }

void Operation::use(const Tensor& tensor, bool writes) {
  if (!tensor.storage || tensor.view.device.is_host()) return;
  if (const auto home = tensor.storage->home()) join(*home);
  if (is_captured()) return hold(tensor.storage);
  writes ? tensor.storage->before_write(stream_) : tensor.storage->before_read(stream_);
  uses_.push_back({tensor.storage, writes});
}

std::shared_ptr<Storage> Operation::allocate(DeviceId place, std::size_t bytes) {
  if (place.is_host()) return std::make_shared<Storage>(Device::get(kHost), bytes);
  if (!is_captured()) return uses_.emplace_back(std::make_shared<Storage>(device_, bytes, stream_), true).storage;
  auto storage = std::make_shared<Storage>(device_, bytes);
  hold(storage);
  return storage;
}

Tensor Operation::create(DeviceId place, ElementType type, const Dims& shape) {
  check_shape(shape, type);
  Tensor tensor{View::dense(nullptr, place, type, shape), nullptr};
  tensor.storage = allocate(place, tensor.view.bytes());
  tensor.view.data = tensor.storage->data();
  return tensor;
}

std::vector<Tensor> Operation::create_together(std::span<const View> like) {
  constexpr std::size_t kAlignment = 256;
  std::size_t total = 0;
  for (const View& view : like) {
    check_shape(view.shape, view.type);
    total += round_up(view.bytes(), kAlignment);
  }
  // A few sizes serve a state that grows a little on each step.
  total = round_up(total, std::max(kAlignment, std::bit_floor(total) / 16));
  std::vector<Tensor> tensors;
  tensors.reserve(like.size());
  if (!pools_memory()) {
    for (const View& view : like) tensors.push_back(create(device_.id(), view.type, view.shape));
    return tensors;
  }
  const auto storage = allocate(device_.id(), total);
  std::byte* next = storage->data();
  for (const View& view : like) {
    tensors.push_back({View::dense(next, device_.id(), view.type, view.shape), storage});
    next += round_up(view.bytes(), kAlignment);
  }
  return tensors;
}

View Operation::temporary(DeviceId place, ElementType type, const Dims& shape) {
  if (is_captured() && !place.is_host()) return create(place, type, shape).view;
  View view = View::dense(nullptr, place, type, shape);
  auto& [owner, memory] = temporaries_.emplace_back(&Device::get(place), nullptr);
  view.data = memory = owner->allocate(view.bytes(), stream_);
  return view;
}

bool Operation::is_direct(const View& view) const {
  return view.is_dense() && view.is_aligned(Device::get(view.device).alignment(view.type));
}

View Operation::copy_to(DeviceId place, const View& from) {
  const View dense = temporary(place, from.type, from.shape);
  copy(dense, from);
  return dense;
}

View Operation::dense_copy(const View& from) { return from.is_dense() ? from : copy_to(from.device, from); }

// Copies the first pair, and in the same launch those after it that are laid out alike and evenly spaced, as the
// layers of a cache are. Returns how many that was.
std::size_t Operation::copy_stack(std::span<const View> to, std::span<const View> from) {
  const auto element = static_cast<std::int64_t>(size_of(to[0].type));
  const auto gap = [](std::span<const View> views, std::size_t i) {
    return static_cast<std::int64_t>(address_of(views[i].data) - address_of(views[i - 1].data));
  };
  const auto continues = [&](std::span<const View> views, std::size_t i) {
    const View& first = views[0];
    return views[i].device == first.device && views[i].type == first.type && views[i].shape == first.shape &&
           views[i].strides == first.strides && gap(views, i) == gap(views, 1) && gap(views, i) % element == 0;
  };
  std::size_t count = 1;
  while (count < to.size() && to[0].shape.size() < kMaxRank && continues(to, count) && continues(from, count)) ++count;
  const auto stack = [&](std::span<const View> views) {
    if (count == 1) return views[0];
    View all{
        views[0].data, views[0].device, views[0].type, {static_cast<std::int64_t>(count)}, {gap(views, 1) / element}};
    for (const std::int64_t size : views[0].shape) all.shape.push_back(size);
    for (const std::int64_t stride : views[0].strides) all.strides.push_back(stride);
    return all;
  };
  Device::get(to[0].device).copy(stack(to), stack(from), stream_);
  return count;
}

void Operation::copy(const View& to, const View& from) { copy(std::span(&to, 1), std::span(&from, 1)); }

void Operation::copy(std::span<const View> to, std::span<const View> from) {
  const Traced traced("zerobind copy");
  std::vector<Segment> batch;
  std::vector<std::pair<const View*, View>> to_spread;
  bool downloaded = false;
  for (std::size_t i = 0; i < to.size(); ++i) {
    const std::size_t bytes = to[i].bytes();
    if (bytes == 0) continue;
    if (to[i].device == from[i].device) {
      std::size_t count = 1;
      if (to[i].device == device_.id() && to[i].is_dense() && from[i].is_dense()) {
        batch.push_back({to[i].data, from[i].data, bytes});
      } else {
        count = copy_stack(to.subspan(i), from.subspan(i));
      }
      if (to[i].device == device_.id()) counts_.device_copies += count;
      i += count - 1;
      continue;
    }
    refuse_capture(stream_, "it moves an array between the host and the GPU");
    View landing = to[i];
    if (!landing.is_dense()) {
      landing = temporary(landing.device, landing.type, landing.shape);
      to_spread.emplace_back(&to[i], landing);
    }
    const Segment segment{landing.data, dense_copy(from[i]).data, bytes};
    ++counts_.host_copies;
    if (landing.device.is_host()) {
      device_.transfer(segment, stream_);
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
  refuse_capture(stream_, "the host must wait for it");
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
  if (from.pinned && !target.device.is_host() && target.is_dense() && source.is_dense() && !operation.is_captured()) {
    operation.device().transfer({target.data, source.data, source.bytes()}, operation.stream());
    return operation.wait();
  }
  operation.copy(target, target.range().intersects(source.range()) ? operation.copy_to(source.device, source) : source);
}

}  // namespace zerobind
