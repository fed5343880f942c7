#pragma once

#include "device/cuda/executable.hpp"
#include "ort/engine.hpp"
#include "replay/lane.hpp"
#include "replay/relocation.hpp"

namespace zerobind::replay {

// One signature's GPU work on one lane, ready to run on any addresses. Relocations number the inputs first, and
// then the outputs.
class Recording {
 public:
  // `memory` is all that the program points to, apart from weights and relocated tensors.
  Recording(std::shared_ptr<Lane> lane, const Program& program, std::vector<Relocation> relocations, Chunks memory,
            std::size_t staged_tensors);
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  Lane& lane() const { return *lane_; }
  std::size_t launch_count() const { return launch_count_; }
  std::size_t staged_tensors() const { return staged_tensors_; }

  void launch(const Lane::Use& proof, ort::Operands inputs, ort::Operands outputs, Stream stream);
  // For a recording whose lane belongs to that capture alone, and which is never launched again.
  void add_to_capture(ort::Operands inputs, ort::Operands outputs, Stream stream);

 private:
  struct Patch {
    std::size_t index;
    Launch launch;
    std::vector<Relocation> relocations;
    bool is_current = true;
  };

  void patch_and_launch(ort::Operands inputs, ort::Operands outputs, Stream stream);

  std::shared_ptr<Lane> lane_;
  Chunks memory_;
  Executable executable_;
  std::vector<Patch> patches_;
  std::size_t launch_count_;
  std::size_t staged_tensors_;
};

}  // namespace zerobind::replay
