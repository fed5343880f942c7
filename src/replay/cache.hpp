#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "replay/signature.hpp"

namespace zerobind::replay {

class Recording;
using Recordings = std::vector<std::shared_ptr<Recording>>;

// What is known about one signature.
struct Entry {
  Signature signature;
  std::vector<Dims> output_shapes;
  std::string description;

  // Only the cache changes these.
  Recordings recordings = {};  // at most one on each lane
  std::size_t recorded_bytes = 0;
  std::string refusal = {};
  std::uint64_t calls = 1;
  std::uint64_t last_call = 0;
  std::uint64_t call_before_last = 0;
  unsigned misses = 1;
  bool being_recorded = false;
};

// Remembers signatures, and decides which are worth a recording and which must make room. Not thread-safe.
// Functions that drop recordings return them, to be destroyed once the caller's lock is released.
class Cache {
 public:
  static constexpr unsigned kMissesBeforeRecording = 3;
  static constexpr std::size_t kMaxRecordings = 1024;
  static constexpr std::size_t kMaxTableBytes = std::size_t{16} << 20U;

  explicit Cache(std::size_t max_recorded_bytes) : max_recorded_bytes_(max_recorded_bytes) {}

  // Counts a call. Null for a signature that has not been remembered.
  std::shared_ptr<Entry> visit(const Signature& signature);
  void remember(Entry entry);

  void count_replay();
  // Counts a call that had no recording to itself. If true, the caller must record, and then keep() or refuse().
  bool count_miss(Entry& entry);
  [[nodiscard]] Recordings keep(Entry& entry, std::shared_ptr<Recording> recording, std::size_t bytes);
  // With no reason, it is tried again later.
  static void refuse(Entry& entry, std::string reason);
  // Their signatures are recorded again on their next call.
  [[nodiscard]] Recordings drop_recordings();

  std::size_t recording_count() const { return recording_count_; }
  std::size_t recorded_bytes() const { return recorded_bytes_; }
  std::size_t signature_count() const { return index_.size(); }
  std::vector<const Entry*> most_recent(std::size_t count) const;
  std::string describe_state(const Entry& entry) const;

 private:
  // Credit is counted in ordinary runs.
  static constexpr double kRecordingCost = 6;
  static constexpr double kMaxCredit = 256 * kRecordingCost;

  using Entries = std::list<std::shared_ptr<Entry>>;  // least recently used first
  struct ByContent {
    std::size_t operator()(const Signature* signature) const { return signature->hash(); }
    bool operator()(const Signature* a, const Signature* b) const { return *a == *b; }
  };

  Entries& list_of(const Entry& entry) { return entry.recordings.empty() ? unrecorded_ : recorded_; }
  bool fits(std::size_t count, std::size_t bytes) const;
  bool can_make_room(const Entry& entry) const;
  void evict_oldest(Recordings& dropped);
  void earn(double credit);

  std::size_t max_recorded_bytes_;
  Entries recorded_;
  Entries unrecorded_;
  std::unordered_map<const Signature*, Entries::iterator, ByContent, ByContent> index_;
  std::uint64_t clock_ = 0;
  std::size_t table_bytes_ = 0;
  std::size_t recording_count_ = 0;
  std::size_t recorded_bytes_ = 0;
  std::size_t expected_bytes_ = 1;
  double credit_ = kMaxCredit;
};

}  // namespace zerobind::replay
