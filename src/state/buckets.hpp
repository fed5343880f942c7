#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace zerobind::state {

// The length to pad to. Padding costs more with more rows, so the steps between buckets are then smaller.
std::int64_t bucket_for(std::int64_t length, std::int64_t rows, std::int64_t largest_step);

// Between which lengths padding has been seen to leave a model's results as they are. A model that reacts to the
// padded length, as with a sliding window, does so past some threshold, so a trial covers all that lies between its
// two lengths. Thread-safe.
class Trials {
 public:
  // Nothing if it needs a trial.
  std::optional<bool> allows(std::int64_t length, std::int64_t bucket) const;
  void record(std::int64_t length, std::int64_t bucket, bool agreed);
  std::string describe() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::int64_t, std::int64_t> agreed_;  // first to last length, of ranges that do not touch
  std::int64_t failed_bucket_ = INT64_MAX;
};

// What all states of one session know.
struct PaddingTrials {
  Trials cache;
  Trials source;
};

}  // namespace zerobind::state
