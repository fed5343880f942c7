#pragma once

#include <cuda.h>

#include <optional>

#include "device/cuda/capture_stream.hpp"
#include "device/program.hpp"

namespace zerobind {

// A program built into a CUDA graph in the current context. Not thread-safe.
class Executable {
 public:
  explicit Executable(const Program& program);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Gives one kernel new arguments for launches on this kind of stream: one that is being captured, or one that is
  // not. Launches that are already queued keep the old ones.
  void update(std::size_t index, const Launch& launch, Stream stream);
  void launch(Stream stream);

 private:
  Graph graph_;  // the driver finds the nodes to update through it
  std::vector<CUgraphNode> nodes_;
  CUgraphExec executable_ = nullptr;
  // Set instead, for a program of one plain kernel. Starting that costs less than updating and launching a graph.
  std::optional<Launch> only_launch_;
};

}  // namespace zerobind
