#pragma once

#include "replay/recording.hpp"
#include "replay/signature.hpp"

namespace zerobind::replay {

// One session's calls on one stream, inside a capture that the caller makes. That graph is launched where we cannot
// see, so they get recordings and a lane of their own, which the graph keeps alive.
class CapturedCalls : public std::enable_shared_from_this<CapturedCalls> {
 public:
  explicit CapturedCalls(Operation& operation)
      : stream_(operation.stream()), lane_(std::make_shared<Lane>(operation.device())) {}

  bool belongs_to(Stream stream) const { return stream.capture == stream_.capture && stream.id == stream_.id; }
  void add(Operation& operation, ort::Engine& engine, const Signature& signature, ort::Operands inputs,
           ort::Operands outputs);

 private:
  std::shared_ptr<Recording> record(Operation& captured, ort::Engine& engine, ort::Operands inputs,
                                    ort::Operands outputs);

  Stream stream_;
  std::shared_ptr<Lane> lane_;
  std::vector<std::pair<Signature, std::shared_ptr<Recording>>> recordings_;
};

}  // namespace zerobind::replay
