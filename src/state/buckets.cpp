#include "state/buckets.hpp"

#include <algorithm>
#include <bit>

#include "base/view.hpp"

namespace zerobind::state {

std::int64_t bucket_for(std::int64_t length, std::int64_t rows, std::int64_t largest_step) {
  const auto floor = [](std::int64_t value) { return std::bit_floor(static_cast<std::size_t>(value)); };
  const std::size_t for_rows = floor(std::clamp<std::int64_t>(1024 / rows, 16, largest_step));
  return static_cast<std::int64_t>(round_up(static_cast<std::size_t>(length), std::max(for_rows, floor(length) / 8)));
}

std::optional<bool> Trials::allows(std::int64_t length, std::int64_t bucket) const {
  const std::scoped_lock lock(mutex_);
  if (bucket >= failed_bucket_) return false;
  if (length == bucket) return true;
  const auto after = agreed_.upper_bound(length);
  return after != agreed_.begin() && std::prev(after)->second >= bucket ? std::optional(true) : std::nullopt;
}

void Trials::record(std::int64_t length, std::int64_t bucket, bool agreed) {
  const std::scoped_lock lock(mutex_);
  if (!agreed) {
    failed_bucket_ = std::min(failed_bucket_, bucket);
    return;
  }
  std::int64_t first = length;
  std::int64_t last = bucket;
  std::erase_if(agreed_, [&](const auto& range) {
    if (range.second < length || range.first > bucket) return false;
    first = std::min(first, range.first);
    last = std::max(last, range.second);
    return true;
  });
  agreed_[first] = last;
}

std::string Trials::describe() const {
  const std::scoped_lock lock(mutex_);
  if (failed_bucket_ != INT64_MAX) {
    return text("not padded to ", failed_bucket_, " tokens or more, because that changed the results");
  }
  if (agreed_.empty()) return "not padded yet";
  return text("padded to buckets, which gave the same results up to ", agreed_.rbegin()->second, " tokens");
}

}  // namespace zerobind::state
