#include "device/stream.hpp"

#include "device/device.hpp"

namespace zerobind {

void Usage::add(Device& device, const Mark& mark) {
  if (mark.stream == 0) return;
  if (const auto same = std::ranges::find(marks_, mark.stream, &Mark::stream); same != marks_.end()) {
    *same = mark;
    return;
  }
  constexpr std::size_t kPruneAt = 8;
  if (marks_.size() >= kPruneAt) has_passed(device);
  try {
    marks_.push_back(mark);
  } catch (const std::bad_alloc&) {
    Mark unrecorded = mark;
    device.wait_for(unrecorded);
  }
}

void Usage::order_before(Device& device, Stream stream) {
  for (Mark& mark : marks_) device.order_after(stream, mark);
}

bool Usage::has_passed(Device& device) {
  std::erase_if(marks_, [&](Mark& mark) { return device.has_passed(mark); });
  return marks_.empty();
}

void Usage::wait(Device& device) {
  for (Mark& mark : marks_) device.wait_for(mark);
  marks_.clear();
}

}  // namespace zerobind
