#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

#include "device/operation.hpp"
#include "ort/engine.hpp"
#include "replay/replayer.hpp"
#include "session/call.hpp"

namespace zerobind {

struct SessionOptions {
  DeviceId device{0};
  bool replay = true;
  bool fuse = true;
  std::size_t replay_memory = std::size_t{2} << 30U;
};

// A model on one device. Thread-safe.
class Session : public std::enable_shared_from_this<Session> {
 public:
  using Statistics = std::vector<std::pair<const char*, std::uint64_t>>;

  // The idle memory of a session that is opened so is given up when a GPU is full.
  static std::shared_ptr<Session> open(const ort::Source& source, const SessionOptions& options);

  Session(const ort::Source& source, const SessionOptions& options);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Device& device() const { return device_; }
  const model::Interface& interface() const { return engine_->interface(); }

  TransferCounts& counts() { return counts_; }
  bool can_replay() const { return engine_->obstacle().empty(); }

  // Work on the caller's stream that counts in this session's statistics.
  Operation begin(void* stream) { return {device_, stream, counts_}; }
  void run(Operation& operation, const Call& call);

  Statistics statistics() const;
  std::string explain() const;
  // Waits for the session's queued work.
  void trim();

 private:
  using Operands = std::vector<model::Operand>;

  Operands place_inputs(Operation& operation, const Call& call) const;
  void run_with_known_shapes(Operation& operation, const Call& call, replay::Entry& entry, const Operands& inputs,
                             Operands& outputs);
  void run_to_find_shapes(Operation& operation, const Call& call, replay::Replayer::Plan plan, const Operands& inputs,
                          const Operands& outputs);

  Device& device_;
  pid_t process_ = getpid();
  std::string fused_;
  TransferCounts counts_;
  std::atomic<std::uint64_t> calls_ = 0;
  std::unique_ptr<ort::Engine> engine_;
  std::unique_ptr<replay::Replayer> replayer_;
};

// Trims every session and GPU. The caller must hold no lock.
void free_idle_memory();

}  // namespace zerobind
