#include "replay/recorder.hpp"

#include "replay/agreement.hpp"

namespace zerobind::replay {
namespace {

// NaN as a float and -1 as an integer: wrong enough to show, and still a valid index.
constexpr unsigned char kPoison = 0xFF;
// What the driver keeps for a graph, on the host and the GPU together, as measured on decoders.
constexpr std::size_t kBytesPerLaunch = 12 << 10;
constexpr std::size_t kBytesPerGraph = 64 << 10;

}  // namespace

void run_ordinarily(ort::Engine::Turn& turn, Operation& operation, ort::Operands inputs, ort::Operands outputs) {
  const auto results = turn.run(inputs, outputs, true);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const View& wanted = outputs[i].view;
    if (results.views[i].shape != wanted.shape) fail(Fault::input, "an output's shape was not the one expected");
    if (results.views[i].data != wanted.data) operation.copy(wanted, results.views[i]);
  }
}

Recorder::Recorder(Operation& operation, const ort::Engine& engine, std::shared_ptr<Lane> lane, ort::Operands inputs,
                   ort::Operands outputs)
    : operation_(operation),
      device_(static_cast<CudaDevice&>(operation.device())),
      lane_(std::move(lane)),
      inputs_(inputs),
      outputs_(outputs),
      scratch_(*lane_) {
  const auto add = [&](const View& view, bool on_device) {
    const std::size_t bytes = on_device ? view.bytes() : 0;
    buffers_.push_back(bytes > 0 ? std::make_shared<Storage>(device_, bytes, operation.stream()) : nullptr);
    const std::uintptr_t address = address_of(bytes > 0 ? buffers_.back()->data() : view.data);
    moves_.push_back({address, address, bytes});
  };
  for (const auto& input : inputs) add(input.view, engine.place_of(input.index) == ort::Place::device);
  for (const auto& output : outputs) add(output.view, true);
}

Recorder::~Recorder() {
  // The buffers carry no marks, so they must be idle before they are freed.
  ignoring_errors([&] { device_.wait_for(operation_.stream()); });
}

Program Recorder::capture_at(ort::Engine::Turn& turn, std::uintptr_t Move::* place) {
  std::vector<model::Operand> operands(inputs_.begin(), inputs_.end());
  operands.insert(operands.end(), outputs_.begin(), outputs_.end());
  for (std::size_t i = 0; i < operands.size(); ++i) operands[i].view.data = pointer_to(moves_[i].*place);
  const ort::Operands all = operands;
  Program program = turn.capture(all.first(inputs_.size()), all.subspan(inputs_.size()), scratch_);
  scratch_.rewind();
  return program;
}

void Recorder::capture(ort::Engine::Turn& turn) {
  program_ = capture_at(turn, &Move::first);
  // Nothing runs at the second addresses, so the tensors may overlap there. Going in the opposite order to the
  // first addresses gives each a distance of its own.
  std::vector<Move*> moving;
  std::size_t largest = 0;
  for (Move& move : moves_) {
    if (move.bytes > 0) moving.push_back(&move);
    largest = std::max(largest, move.bytes);
  }
  std::ranges::sort(moving, std::greater{}, &Move::first);
  constexpr std::size_t kLead = 4099 * Arena::kAlignment;
  constexpr std::size_t kSpacing = 37 * Arena::kAlignment;
  const Storage elsewhere(device_, kLead + moving.size() * kSpacing + largest + kLead);
  for (std::size_t i = 0; i < moving.size(); ++i)
    moving[i]->second = address_of(elsewhere.data()) + kLead + i * kSpacing;
  plan_ = plan_relocations(program_, capture_at(turn, &Move::second), moves_);
}

Recorder::Result Recorder::build(const RelocationPlan& plan) {
  Program program = program_;
  std::vector<Relocation> relocations = plan.relocations;
  Chunks memory = scratch_.chunks();
  std::size_t bytes = program.constants.size();
  if (!program.constants.empty()) {
    std::byte* constants = memory.emplace_back(std::make_shared<Storage>(device_, bytes))->data();
    device_.upload({constants, program.constants.data(), bytes}, operation_.stream());
    for (const auto [launch, offset] : program.constant_sites) {
      auto& arguments = program.launches[launch].arguments;
      write_word(arguments, offset, address_of(constants) + read_word(arguments, offset));
    }
  }
  std::size_t staged = 0;
  for (std::size_t tensor = 0; tensor < moves_.size(); ++tensor) {
    if (!plan.staged[tensor]) continue;
    const Storage& buffer = *memory.emplace_back(buffers_[tensor]);
    const Launch copy = device_.kernels().dense({buffer.data(), buffer.data(), buffer.bytes()});
    const Site callers_end = tensor < inputs_.size() ? Site{program.run_first(copy), CopyKernels::kFromOffset}
                                                     : Site{program.run_last(copy), CopyKernels::kToOffset};
    relocations.push_back({callers_end, tensor, 0});
    bytes += buffer.bytes();
    ++staged;
  }
  return {std::make_shared<Recording>(lane_, program, std::move(relocations), std::move(memory), staged),
          bytes + kBytesPerGraph + program.launches.size() * kBytesPerLaunch};
}

std::vector<model::Operand> Recorder::spare_outputs() {
  std::vector<model::Operand> spare(outputs_.begin(), outputs_.end());
  for (auto& [index, view] : spare) {
    view.data =
        spare_buffers_.emplace_back(std::make_shared<Storage>(device_, view.bytes(), operation_.stream()))->data();
  }
  return spare;
}

// Without the poison, an address that was not relocated could still find the right bytes.
void Recorder::replay_on_poison(Recording& recording, ort::Operands outputs) {
  const Stream stream = operation_.stream();
  const Lane::Use use(*lane_, stream);
  const auto poison = [&](const auto& chunk) {
    if (chunk) device_.fill(chunk->data(), chunk->bytes(), kPoison, stream);
  };
  std::ranges::for_each(scratch_.chunks(), poison);
  std::ranges::for_each(buffers_, poison);
  for (const auto& [index, view] : outputs) device_.fill(view.data, view.bytes(), kPoison, stream);
  recording.launch(use, inputs_, outputs, stream);
}

bool Recorder::check(Recording& recording) {
  const auto replayed = spare_outputs();
  replay_on_poison(recording, replayed);
  if (are_identical(operation_, outputs_, replayed)) return true;
  if (!agree_within_rounding(operation_, outputs_, replayed)) return false;
  // Kernels that add with atomics round differently on each run. Nothing else excuses a difference.
  constexpr int kTries = 4;
  const auto again = spare_outputs();
  for (int i = 0; i < kTries; ++i) {
    replay_on_poison(recording, again);
    if (!are_identical(operation_, replayed, again)) return true;
  }
  return false;
}

Recorder::Result Recorder::build_and_check() {
  for (const RelocationPlan& plan : {plan_, RelocationPlan::stage_all(moves_)}) {
    Result result = build(plan);
    if (check(*result.recording)) return result;
  }
  fail(Fault::other, "its replay did not give the ordinary run's results");
}

}  // namespace zerobind::replay
