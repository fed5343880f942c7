#pragma once

#include <memory>
#include <mutex>

#include "device/operation.hpp"
#include "ort/gpu_memory.hpp"
#include "ort/graph_facts.hpp"
#include "ort/source.hpp"

namespace zerobind::ort {

using Operands = std::span<const model::Operand>;

// Where an input must be, dense and aligned, for a run.
enum class Place : std::uint8_t { device, host, anywhere };

// A model in ONNX Runtime, and the ordinary way of running it.
class Engine {
 public:
  class Turn;

  Engine(Device& device, const Source& source, bool will_record, TransferCounts& counts);
  ~Engine();

  static const std::string& version();
  const model::Interface& interface() const;
  const GraphFacts& facts() const;
  Place place_of(std::size_t input) const;
  // A model may list an output twice, and ORT binds each name once, so runs take this index.
  std::size_t first_listing(std::size_t output) const;
  std::vector<std::string> cpu_nodes() const;
  // Why no run can be recorded. Empty if runs can be.
  const std::string& obstacle() const;

  // Waits for the last run, and releases the memory that runs use.
  void trim();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The use of an engine by one call. ORT has one stream, so on a GPU calls take turns.
class Engine::Turn {
 public:
  struct Results {
    std::vector<View> views;  // on the device or the host
    // For each view that ORT allocated, and that is no other's.
    std::vector<Owner> owners;
  };

  Turn(Engine& engine, Stream caller);
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  // Ordered as if on the caller's stream. On a GPU, the results last until the turn ends. With `into_views`, ORT writes
  // what it can straight into the outputs' views, which must have the right shapes; the caller copies the rest.
  Results run(Operands inputs, Operands outputs, bool into_views);
  // The work that fills all of the outputs' views. It must follow a run with the same shapes.
  Program capture(Operands inputs, Operands outputs, Scratch& scratch);

 private:
  State& state_;
  Stream caller_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace zerobind::ort
