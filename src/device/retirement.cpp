#include "device/retirement.hpp"

#include "device/device.hpp"

namespace zerobind {

void Retirement::retire(Item item) {
  if (!release(item, kLegacyStream)) keep(std::move(item));
}

void Retirement::collect(Stream current, std::size_t patience) {
  while (patience > 0) {
    Item item;
    {
      const std::scoped_lock lock(mutex_);
      if (waiting_.empty()) return;
      item = std::move(waiting_.front());
      waiting_.pop_front();
      waiting_count_ = waiting_.size();
    }
    if (release(item, current)) continue;
    // To the back, so that one stalled stream does not hold up the memory of the others.
    keep(std::move(item));
    --patience;
  }
}

bool Retirement::release(Item& item, Stream current) {
  if (item.memory != nullptr && item.usage.is_only_on(current)) {
    device_.free(item.memory, current);
    return true;
  }
  if (!item.usage.has_passed(device_)) return false;
  if (item.memory != nullptr) device_.free(item.memory, device_.idle_stream());
  return true;
}

void Retirement::keep(Item item) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(item));
  waiting_count_ = waiting_.size();
}

}  // namespace zerobind
