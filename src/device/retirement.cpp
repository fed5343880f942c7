#include "device/retirement.hpp"

#include "device/device.hpp"

namespace zerobind {

void Retirement::retire(Item item) {
  if (!release(item, kLegacyStream)) keep_or_wait(item);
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
    keep_or_wait(item);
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

void Retirement::keep_or_wait(Item& item) {
  try {
    keep(std::move(item));
  } catch (const std::bad_alloc&) {
    // NOLINTBEGIN(bugprone-use-after-move): a deque that cannot grow takes nothing.
    item.usage.wait(device_);
    release(item, kLegacyStream);
    // NOLINTEND(bugprone-use-after-move)
  }
}

void Retirement::keep(Item&& item) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(item));
  waiting_count_ = waiting_.size();
}

}  // namespace zerobind
