#include "replay/captured_calls.hpp"

#include "replay/recorder.hpp"

namespace zerobind::replay {

// The real inputs have no values until the graph is launched, so the recording is made and checked on zeros.
std::shared_ptr<Recording> CapturedCalls::record(Operation& captured, ort::Engine& engine, ort::Operands inputs,
                                                 ort::Operands outputs) {
  auto& device = static_cast<CudaDevice&>(captured.device());
  Operation aside(captured, device.side_stream());
  const auto replace_with_zeros = [&](View& view) {
    view = aside.temporary(device.id(), view.type, view.shape);
    device.fill(view.data, view.bytes(), 0, aside.stream());
  };
  std::vector<model::Operand> zeros(inputs.begin(), inputs.end());
  std::vector<model::Operand> results(outputs.begin(), outputs.end());
  for (auto& [index, view] : zeros) {
    if (engine.interface().inputs[index].has_default) fail(Fault::other, "it overrides an input's default value");
    if (engine.place_of(index) == ort::Place::device) replace_with_zeros(view);
  }
  for (auto& [index, view] : results) replace_with_zeros(view);

  std::optional<ort::Engine::Turn> turn(std::in_place, engine, aside.stream());
  run_ordinarily(*turn, aside, zeros, results);
  Recorder recorder(aside, engine, lane_, zeros, results);
  recorder.capture(*turn);
  turn.reset();
  return recorder.build_and_check().recording;
}

void CapturedCalls::add(Operation& operation, ort::Engine& engine, const Signature& signature, ort::Operands inputs,
                        ort::Operands outputs) {
  operation.hold(shared_from_this());
  auto found = std::ranges::find_if(recordings_, [&](const auto& known) { return known.first == signature; });
  if (found == recordings_.end()) {
    try {
      found = recordings_.emplace(found, signature, record(operation, engine, inputs, outputs));
    } catch (const Error& error) {
      if (error.fault() == Fault::out_of_memory) throw;
      refuse_capture(stream_, error.what());
    }
  }
  found->second->add_to_capture(inputs, outputs, stream_);
}

}  // namespace zerobind::replay
