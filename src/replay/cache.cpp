#include "replay/cache.hpp"

#include <utility>

namespace zerobind::replay {
namespace {

constexpr double kReplayGain = 0.5;
// The share of ordinary runs' time that may go on recordings which never pay.
constexpr double kAllowance = 0.02;

std::size_t table_bytes(const Entry& entry) {
  return sizeof entry + entry.signature.bytes() + entry.output_shapes.size() * sizeof(Dims) + entry.description.size();
}

}  // namespace

std::shared_ptr<Entry> Cache::visit(const Signature& signature) {
  ++clock_;
  const auto found = index_.find(&signature);
  if (found == index_.end()) return nullptr;
  Entry& entry = **found->second;
  ++entry.calls;
  entry.call_before_last = std::exchange(entry.last_call, clock_);
  list_of(entry).splice(list_of(entry).end(), list_of(entry), found->second);
  return *found->second;
}

void Cache::remember(Entry entry) {
  earn(kAllowance);
  if (index_.contains(&entry.signature)) return;
  entry.last_call = clock_;
  table_bytes_ += table_bytes(entry);
  while (table_bytes_ > kMaxTableBytes && !unrecorded_.empty() && !unrecorded_.front()->being_recorded) {
    table_bytes_ -= table_bytes(*unrecorded_.front());
    index_.erase(&unrecorded_.front()->signature);
    unrecorded_.pop_front();
  }
  unrecorded_.push_back(std::make_shared<Entry>(std::move(entry)));
  index_.emplace(&unrecorded_.back()->signature, std::prev(unrecorded_.end()));
}

void Cache::earn(double credit) { credit_ = std::min(credit_ + credit, kMaxCredit); }

void Cache::count_replay() { earn(kReplayGain); }

bool Cache::fits(std::size_t count, std::size_t bytes) const {
  return count <= kMaxRecordings && bytes <= max_recorded_bytes_;
}

// Only signatures that have not been called since this one's last call give way. Plain LRU would get no hits on a
// cycle that is longer than the cache, and decoding is such a cycle.
bool Cache::can_make_room(const Entry& entry) const {
  std::size_t count = recording_count_ + 1;
  std::size_t bytes = recorded_bytes_ + expected_bytes_;
  for (const auto& victim : recorded_) {
    if (fits(count, bytes) || victim->last_call >= entry.call_before_last) break;
    count -= victim->recordings.size();
    bytes -= victim->recorded_bytes;
  }
  return fits(count, bytes);
}

bool Cache::count_miss(Entry& entry) {
  earn(kAllowance);
  entry.misses = std::min(entry.misses + 1, kMissesBeforeRecording);
  if (entry.misses < kMissesBeforeRecording || entry.being_recorded || !entry.refusal.empty() ||
      credit_ < kRecordingCost || !can_make_room(entry)) {
    return false;
  }
  credit_ -= kRecordingCost;
  entry.being_recorded = true;
  return true;
}

Recordings Cache::keep(Entry& entry, std::shared_ptr<Recording> recording, std::size_t bytes) {
  if (!fits(1, bytes)) {
    refuse(entry, text("its recording takes ", bytes, " bytes, and replay_memory is ", max_recorded_bytes_));
    return {std::move(recording)};
  }
  Recordings dropped;
  // Nothing may fail once the lists have begun to change.
  dropped.reserve(recording_count_);
  entry.recordings.reserve(entry.recordings.size() + 1);
  while (!fits(recording_count_ + 1, recorded_bytes_ + bytes)) evict_oldest(dropped);
  recorded_.splice(recorded_.end(), list_of(entry), index_.at(&entry.signature));
  entry.recordings.push_back(std::move(recording));
  entry.recorded_bytes += bytes;
  entry.being_recorded = false;
  entry.misses = 0;
  ++recording_count_;
  recorded_bytes_ += bytes;
  expected_bytes_ = bytes;
  return dropped;
}

void Cache::refuse(Entry& entry, std::string reason) {
  entry.being_recorded = false;
  if (reason.empty()) entry.misses = 0;
  entry.refusal = std::move(reason);
}

void Cache::evict_oldest(Recordings& dropped) {
  Entry& victim = *recorded_.front();
  unrecorded_.splice(unrecorded_.end(), recorded_, recorded_.begin());
  recording_count_ -= victim.recordings.size();
  recorded_bytes_ -= std::exchange(victim.recorded_bytes, 0);
  std::ranges::move(victim.recordings, std::back_inserter(dropped));
  victim.recordings.clear();
}

Recordings Cache::drop_recordings() {
  Recordings dropped;
  dropped.reserve(recording_count_);
  while (!recorded_.empty()) {
    recorded_.front()->misses = kMissesBeforeRecording;
    evict_oldest(dropped);
  }
  return dropped;
}

std::vector<const Entry*> Cache::most_recent(std::size_t count) const {
  std::vector<const Entry*> entries;
  entries.reserve(index_.size());
  for (const auto& [signature, position] : index_) entries.push_back(position->get());
  std::ranges::sort(entries, std::greater{}, &Entry::last_call);
  entries.resize(std::min(count, entries.size()));
  return entries;
}

std::string Cache::describe_state(const Entry& entry) const {
  if (!entry.recordings.empty()) return "replayed";
  if (!entry.refusal.empty()) return "not replayed: " + entry.refusal;
  if (entry.misses < kMissesBeforeRecording) {
    return text("not replayed yet: a signature is recorded on call ", kMissesBeforeRecording);
  }
  if (credit_ < kRecordingCost) return "not replayed: recent recordings were not used enough to pay for more";
  if (!can_make_room(entry)) return "not replayed: replay_memory is full of recordings that are still in use";
  return "not replayed yet: its next call is recorded";
}

}  // namespace zerobind::replay
