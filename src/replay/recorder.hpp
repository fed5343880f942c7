#pragma once

#include "device/cuda/cuda_device.hpp"
#include "replay/recording.hpp"

namespace zerobind::replay {

// Fills the outputs, whose shapes must be right.
void run_ordinarily(ort::Engine::Turn& turn, Operation& operation, ort::Operands inputs, ort::Operands outputs);

// Makes and checks one recording. The inputs and outputs are those of an ordinary run that has just been queued,
// whose results are the standard. Each step throws, with the reason, if the run cannot be replayed safely.
class Recorder {
 public:
  struct Result {
    std::shared_ptr<Recording> recording;
    std::size_t bytes;  // on the host and the GPU, scratch apart
  };

  Recorder(Operation& operation, const ort::Engine& engine, std::shared_ptr<Lane> lane, ort::Operands inputs,
           ort::Operands outputs);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // Needs the turn in which the ordinary run was made.
  void capture(ort::Engine::Turn& turn);
  // Makes the host wait.
  Result build_and_check();

 private:
  Program capture_at(ort::Engine::Turn& turn, std::uintptr_t Move::* place);
  Result build(const RelocationPlan& plan);
  bool check(Recording& recording);
  void replay_on_poison(Recording& recording, ort::Operands outputs);
  std::vector<model::Operand> spare_outputs();

  Operation& operation_;
  CudaDevice& device_;
  std::shared_ptr<Lane> lane_;
  ort::Operands inputs_;
  ort::Operands outputs_;
  LaneScratch scratch_;
  // For each input, and then each output.
  std::vector<Move> moves_;
  Chunks buffers_;
  Chunks spare_buffers_;
  Program program_;
  RelocationPlan plan_;
};

}  // namespace zerobind::replay
