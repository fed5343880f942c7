#pragma once

#include <mutex>

#include "ort/engine.hpp"
#include "replay/cache.hpp"
#include "replay/captured_calls.hpp"
#include "replay/lane.hpp"

namespace zerobind::replay {

// Runs the calls of one session: by replay where there is a recording, else the ordinary way, recording the
// signatures that recur. Thread-safe.
class Replayer {
 public:
  // What to do about one call. Dropping it unused is fine.
  struct Plan {
    std::optional<Signature> signature;
    // Null unless the outputs' shapes are known.
    std::shared_ptr<Entry> entry;
  };

  struct Statistics {
    std::uint64_t replays = 0;
    std::uint64_t recordings = 0;
    std::uint64_t cached_recordings = 0;
    std::uint64_t recording_bytes = 0;
  };

  Replayer(ort::Engine& engine, std::size_t max_recorded_bytes);

  // The inputs must be in the model's order.
  Plan plan(ort::Operands inputs, ort::Operands outputs);
  // Inside the caller's own capture there is no ordinary way to fall back on.
  void refuse_capture_without_recording(Stream stream, const Plan& plan) const;
  // For a plan with an entry. The outputs must be dense, aligned and on the device.
  void run(Operation& operation, Entry& entry, ort::Operands inputs, ort::Operands outputs);
  // For a call that was run some other way.
  void learn(Plan plan, ort::Operands inputs, std::span<const View> results);

  void drop_recordings();
  Statistics statistics() const;
  std::string explain() const;

 private:
  static constexpr std::size_t kMaxLanes = 8;

  struct Choice {
    std::shared_ptr<Recording> recording;
    std::shared_ptr<Lane> lane_to_record;
  };

  Choice choose(Entry& entry, Operation& operation);
  std::shared_ptr<Lane> find_free_lane(const Entry& entry, Operation& operation);
  void run_and_record(Operation& operation, Entry& entry, std::shared_ptr<Lane> lane, ort::Operands inputs,
                      ort::Operands outputs);
  void add_to_capture(Operation& operation, const Entry& entry, ort::Operands inputs, ort::Operands outputs);
  std::string describe(ort::Operands inputs) const;

  ort::Engine& engine_;
  mutable std::mutex mutex_;
  Cache cache_;
  std::vector<std::shared_ptr<Lane>> lanes_;
  std::weak_ptr<CapturedCalls> last_capture_;
  std::atomic<bool> shapes_repeat_;
  std::atomic<bool> saw_large_host_input_ = false;
  std::uint64_t replays_ = 0;
  std::uint64_t recordings_ = 0;
};

}  // namespace zerobind::replay
