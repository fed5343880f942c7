#include "replay/replayer.hpp"

#include <utility>

#include "base/scope_exit.hpp"
#include "base/trace.hpp"
#include "replay/recorder.hpp"

namespace zerobind::replay {

Replayer::Replayer(ort::Engine& engine, std::size_t max_recorded_bytes)
    : engine_(engine), cache_(max_recorded_bytes), shapes_repeat_(engine.facts().shapes_repeat) {}

Replayer::Plan Replayer::plan(ort::Operands inputs, ort::Operands outputs) {
  if (!shapes_repeat_) return {};
  Signature signature(inputs.size() + outputs.size());
  for (const auto& input : inputs) {
    signature.add_input(input);
    if (engine_.place_of(input.index) == ort::Place::host && !signature.add_host_values(input.view)) {
      saw_large_host_input_ = true;
      return {};
    }
  }
  for (const auto& output : outputs) signature.add_output(output.index);
  const std::scoped_lock lock(mutex_);
  auto entry = cache_.visit(signature);
  return {std::move(signature), std::move(entry)};
}

void Replayer::learn(Plan plan, ort::Operands inputs, std::span<const View> results) {
  if (!plan.signature) return;
  std::vector<Dims> shapes;
  shapes.reserve(results.size());
  for (const View& result : results) shapes.push_back(result.shape);
  if (plan.entry) {
    if (plan.entry->output_shapes != shapes) shapes_repeat_ = false;
    return;
  }
  Entry entry{std::move(*plan.signature), std::move(shapes), describe(inputs)};
  const std::scoped_lock lock(mutex_);
  cache_.remember(std::move(entry));
}

std::shared_ptr<Lane> Replayer::find_free_lane(const Entry& entry, Operation& operation) {
  std::vector<std::shared_ptr<Lane>> free = lanes_;
  for (const auto& recording : entry.recordings) {
    std::erase_if(free, [&](const auto& lane) { return lane.get() == &recording->lane(); });
  }
  auto found = std::ranges::find_if(free, [&](const auto& lane) { return lane->belongs_to(operation.stream()); });
  if (found == free.end()) found = std::ranges::find_if(free, [](const auto& lane) { return lane->is_idle(); });
  if (found != free.end()) return *found;
  return lanes_.size() < kMaxLanes ? lanes_.emplace_back(std::make_shared<Lane>(operation.device())) : free.at(0);
}

Replayer::Choice Replayer::choose(Entry& entry, Operation& operation) {
  if (!engine_.obstacle().empty()) return {};
  const std::scoped_lock lock(mutex_);
  const Recordings& recordings = entry.recordings;
  auto found =
      std::ranges::find_if(recordings, [&](const auto& r) { return r->lane().belongs_to(operation.stream()); });
  if (found == recordings.end())
    found = std::ranges::find_if(recordings, [](const auto& r) { return r->lane().is_idle(); });
  if (found == recordings.end()) {
    if (recordings.size() < kMaxLanes && cache_.count_miss(entry)) return {nullptr, find_free_lane(entry, operation)};
    if (recordings.empty()) return {};
    // Every lane is busy for another stream, so this call queues behind one.
    found = recordings.begin() + static_cast<std::ptrdiff_t>(operation.stream().id % recordings.size());
  }
  cache_.count_replay();
  ++replays_;
  return {*found, nullptr};
}

void Replayer::run(Operation& operation, Entry& entry, ort::Operands inputs, ort::Operands outputs) {
  if (operation.is_captured()) return add_to_capture(operation, entry, inputs, outputs);
  auto [recording, lane_to_record] = choose(entry, operation);
  if (recording) {
    const Lane::Use use(recording->lane(), operation.stream());
    recording->launch(use, inputs, outputs, operation.stream());
    if (const std::size_t staged = recording->staged_tensors()) operation.counts().device_copies += staged;
  } else if (lane_to_record) {
    run_and_record(operation, entry, std::move(lane_to_record), inputs, outputs);
  } else {
    ort::Engine::Turn turn(engine_, operation.stream());
    run_ordinarily(turn, operation, inputs, outputs);
  }
}

void Replayer::run_and_record(Operation& operation, Entry& entry, std::shared_ptr<Lane> lane, ort::Operands inputs,
                              ort::Operands outputs) {
  Recorder::Result result{};
  std::string refusal;
  Recordings evicted;
  bool is_only_recording = false;
  {
    // If the ordinary run throws, the refusal stays empty and a later call tries again.
    const ScopeExit report([&] {
      const std::scoped_lock lock(mutex_);
      Cache::refuse(entry, std::move(refusal));
      if (!result.recording) return;
      ++recordings_;
      evicted = cache_.keep(entry, result.recording, result.bytes);
      is_only_recording = cache_.recording_count() == 1;
    });
    std::optional<ort::Engine::Turn> turn(std::in_place, engine_, operation.stream());
    run_ordinarily(*turn, operation, inputs, outputs);
    try {
      const Traced traced("zerobind recording");
      Recorder recorder(operation, engine_, std::move(lane), inputs, outputs);
      recorder.capture(*turn);
      turn.reset();
      result = recorder.build_and_check();
    } catch (const Error& error) {
      if (error.fault() != Fault::out_of_memory) refusal = error.what();
    }
  }
  // Most sessions have one signature, and will not need the ordinary run's memory again.
  if (is_only_recording) {
    engine_.trim();
    operation.device().trim();
  }
}

void Replayer::refuse_capture_without_recording(Stream stream, const Plan& plan) const {
  if (!engine_.obstacle().empty()) refuse_capture(stream, engine_.obstacle());
  if (!plan.signature) refuse_capture(stream, "its work depends on values");
  if (!plan.entry)
    refuse_capture(stream, "the session has not seen these shapes. Make the same call once before the capture");
}

void Replayer::add_to_capture(Operation& operation, const Entry& entry, ort::Operands inputs, ort::Operands outputs) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<CapturedCalls> calls = last_capture_.lock();
  if (!calls || !calls->belongs_to(operation.stream()))
    last_capture_ = calls = std::make_shared<CapturedCalls>(operation);
  lock.unlock();
  calls->add(operation, engine_, entry.signature, inputs, outputs);
}

void Replayer::drop_recordings() {
  std::unique_lock lock(mutex_);
  const Recordings dropped = cache_.drop_recordings();
  const auto lanes = lanes_;
  lock.unlock();
  for (const auto& lane : lanes) {
    Mark last_use = lane->last_use();
    lane->device().wait_for(last_use);
  }
}

Replayer::Statistics Replayer::statistics() const {
  const std::scoped_lock lock(mutex_);
  return {replays_, recordings_, cache_.recording_count(), cache_.recorded_bytes()};
}

std::string Replayer::describe(ort::Operands inputs) const {
  constexpr std::size_t kMostListed = 3;
  std::ostringstream out;
  const char* before = "";
  for (const auto& [index, view] : inputs.first(std::min(inputs.size(), kMostListed))) {
    out << std::exchange(before, ", ") << engine_.interface().inputs[index].name << ' ' << view.shape;
  }
  if (inputs.size() > kMostListed) out << " and " << inputs.size() - kMostListed << " more";
  return out.str();
}

std::string Replayer::explain() const {
  if (!engine_.obstacle().empty()) return text("Replay: off, because ", engine_.obstacle(), ".\n");
  if (!shapes_repeat_) return "Replay: off, because an output's shape depends on values.\n";
  constexpr std::size_t kMostListed = 10;
  const std::scoped_lock lock(mutex_);
  std::string report = text("Replay: on. ", replays_, " calls replayed; ", cache_.recording_count(),
                            " recordings kept for ", cache_.signature_count(), " signatures.\n");
  if (saw_large_host_input_) {
    report += text("  Calls whose inputs read on the host hold over ", Signature::kMaxHostBytes,
                   " bytes are not replayed.\n");
  }
  for (const Entry* entry : cache_.most_recent(kMostListed)) {
    report += text("  ", entry->description, ": ", entry->calls, " calls, ", cache_.describe_state(*entry));
    if (!entry->recordings.empty()) {
      const Recording& first = *entry->recordings.front();
      report += text(" as ", first.launch_count(), " kernels on ", entry->recordings.size(), " lane(s), with ",
                     first.staged_tensors(), " tensors copied");
    }
    report += '\n';
  }
  return report;
}

}  // namespace zerobind::replay
