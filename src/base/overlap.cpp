#include "base/overlap.hpp"

#include <cstdlib>
#include <functional>
#include <map>

namespace zerobind {
namespace {

// For each stride in bytes, largest first: how many steps of it can be taken.
using Steps = std::map<std::int64_t, std::int64_t, std::greater<>>;

void add_steps(const View& view, Steps& steps) {
  const auto element = static_cast<std::int64_t>(size_of(view.type));
  steps[1] += element - 1;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] != 0) steps[std::abs(view.strides[axis]) * element] += view.shape[axis] - 1;
  }
}

// Whether the steps from `next` on, which together go `reach` far, can add up to `distance`.
bool can_cover(Steps::const_iterator next, Steps::const_iterator end, std::int64_t reach, std::int64_t distance,
               int& budget) {
  if (next == end) return distance == 0;
  const auto [stride, count] = *next;
  const std::int64_t rest = reach - stride * count;
  for (std::int64_t taken = std::min(count, distance / stride); taken >= 0 && distance - taken * stride <= rest;
       --taken) {
    --budget;
    if (budget < 0 || can_cover(std::next(next), end, rest, distance - taken * stride, budget)) return true;
  }
  return false;
}

}  // namespace

bool share_bytes(const View& a, const View& b) {
  const ByteRange first = a.range();
  const ByteRange second = b.range();
  if (a.device != b.device || !first.intersects(second)) return false;
  // Walk up from the first byte of a and down from the last byte of b: they overlap if the walks can meet.
  Steps steps;
  add_steps(a, steps);
  add_steps(b, steps);
  const auto reach = static_cast<std::int64_t>((first.end - first.begin - 1) + (second.end - second.begin - 1));
  int budget = 100'000;
  return can_cover(steps.begin(), steps.end(), reach, static_cast<std::int64_t>(second.end - 1 - first.begin), budget);
}

bool overlaps_itself(const View& view) {
  if (view.is_dense()) return false;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] > 1) axes.emplace_back(std::abs(view.strides[axis]), view.shape[axis]);
  }
  std::ranges::sort(axes);
  std::int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

void ByteSet::add(ByteRange range) {
  if (range.begin == range.end) return;
  const auto first = std::ranges::lower_bound(ranges_, range.begin, {}, &ByteRange::end);
  const auto last = std::ranges::upper_bound(ranges_, range.end, {}, &ByteRange::begin);
  if (first != last) range = {std::min(range.begin, first->begin), std::max(range.end, std::prev(last)->end)};
  ranges_.insert(ranges_.erase(first, last), range);
}

bool ByteSet::intersects(ByteRange range) const {
  const auto next = std::ranges::upper_bound(ranges_, range.begin, {}, &ByteRange::end);
  return next != ranges_.end() && next->intersects(range);
}

}  // namespace zerobind
