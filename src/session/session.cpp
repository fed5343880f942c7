#include "session/session.hpp"

#include "base/overlap.hpp"
#include "base/trace.hpp"
#include "device/cuda/cuda_device.hpp"
#include "fuse/rewrite.hpp"
#include "ort/setup.hpp"

namespace zerobind {
namespace {

std::mutex sessions_mutex;
// Never destroyed: a thread may still be at work during exit.
auto& sessions = *new std::vector<std::weak_ptr<Session>>;  // NOLINT(bugprone-throwing-static-initialization)

Device& open_device(DeviceId id) {
  if (!id.is_host()) ort::prepare_gpu(id);
  return Device::get(id);
}

bool has_buffers(const Call& call) {
  return std::ranges::any_of(call.outputs, [](const Output& output) { return output.buffer.has_value(); });
}

// ORT assumes that an output is written while the inputs stay as they are.
ByteSet bytes_at_risk(const Call& call, std::span<const model::Operand> inputs) {
  ByteSet bytes;
  if (!has_buffers(call)) return bytes;
  for (const auto& input : inputs) bytes.add(input.view.range());
  return bytes;
}

// On the CPU, new pages and a copy can cost more than the model. ORT's arena has neither, but lasts as long as any
// of its blocks, so small outputs stay out of it.
bool may_stay_with_ort(const Call& call, const Output& output, const Dims& shape) {
  constexpr std::int64_t kManyElements = 1 << 16;
  return !output.buffer && (output.is_kept || !call.allocate || call.keeps_large_outputs) &&
         shape.product() >= kManyElements;
}

bool is_better_left_to_ort(const Call& call, std::span<const Dims> shapes) {
  if (has_buffers(call)) return false;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (may_stay_with_ort(call, call.outputs[i], shapes[i])) return true;
  }
  return false;
}

std::string list_briefly(const std::vector<std::string>& items) {
  constexpr std::size_t kMostListed = 12;
  if (items.empty()) return "none";
  if (items.size() <= kMostListed) return join(items);
  return text(join(std::span(items).first(kMostListed)), " and ", items.size() - kMostListed, " more");
}

}  // namespace

std::shared_ptr<Session> Session::open(const ort::Source& source, const SessionOptions& options) {
  auto session = std::make_shared<Session>(source, options);
  const std::scoped_lock lock(sessions_mutex);
  std::erase_if(sessions, [](const auto& known) { return known.expired(); });
  if (!options.device.is_host()) sessions.push_back(session);
  return session;
}

void free_idle_memory() {
  std::unique_lock lock(sessions_mutex);
  const auto known = sessions;
  lock.unlock();
  for (const auto& session : known) {
    if (const auto live = session.lock()) live->trim();
  }
  for (Device* gpu : Device::open_gpus()) {
    const DeviceScope scope(*gpu);
    gpu->retirement().collect_all();
    gpu->trim();
  }
}

Session::Session(const ort::Source& source, const SessionOptions& options) : device_(open_device(options.device)) {
  const DeviceScope scope(device_);
  const fuse::Rewrite rewrite = options.fuse && !device_.id().is_host() ? fuse::rewrite(source) : fuse::Rewrite{source};
  try {
    engine_ = std::make_unique<ort::Engine>(device_, rewrite.source, options.replay, counts_);
    fused_ = rewrite.summary;
  } catch (const Error& error) {
    if (error.fault() != Fault::model || rewrite.summary.empty()) throw;
    // ORT may need a shape that our operators hide. If the model is at fault, this says so in the model's own terms.
    engine_ = std::make_unique<ort::Engine>(device_, source, options.replay, counts_);
    fused_ = text("none, because with them ", error.what());
  }
  replayer_ = std::make_unique<replay::Replayer>(*engine_, options.replay_memory);
}

Session::~Session() {
  ignoring_errors([&] {
    if (getpid() != process_) return;
    const DeviceScope scope(device_);
    // Recordings that are still queued read the weights.
    replayer_->drop_recordings();
    replayer_.reset();
    engine_.reset();
    device_.retirement().collect_all();
    device_.trim();
  });
  // Still here only in a forked child or where CUDA is unusable. ORT's clean-up could hang there.
  std::ignore = replayer_.release();
  std::ignore = engine_.release();
}

void Session::run(Operation& operation, const Call& call) {
  const Traced traced("zerobind call");
  check_call(call, interface(), device_.id());
  const Operands inputs = place_inputs(operation, call);
  Operands outputs(call.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].index = engine_->first_listing(call.outputs[i].index);
    if (const auto& buffer = call.outputs[i].buffer) operation.writes(*buffer);
  }
  replay::Replayer::Plan plan = replayer_->plan(inputs, outputs);
  if (operation.is_captured()) {
    replayer_->refuse_capture_without_recording(operation.stream(), plan);
    // For the weights.
    operation.hold(shared_from_this());
  }
  bool done = false;
  if (plan.entry && !(device_.id().is_host() && is_better_left_to_ort(call, plan.entry->output_shapes))) {
    try {
      run_with_known_shapes(operation, call, *plan.entry, inputs, outputs);
      done = true;
    } catch (const Error& error) {
      // The shapes may depend on values after all. If the input is at fault, the next run says so too.
      if (error.fault() != Fault::input || operation.is_captured()) throw;
    }
  }
  if (!done) run_to_find_shapes(operation, call, std::move(plan), inputs, outputs);
  calls_.fetch_add(1, std::memory_order_relaxed);
}

Session::Operands Session::place_inputs(Operation& operation, const Call& call) const {
  Operands inputs;
  inputs.reserve(call.inputs.size());
  std::vector<View> to;
  std::vector<View> from;
  for (const auto& [index, tensor] : call.inputs) {
    operation.reads(tensor);
    View& view = inputs.emplace_back(index, tensor.view).view;
    const ort::Place place = engine_->place_of(index);
    const DeviceId wanted = place == ort::Place::host ? kHost : device_.id();
    if (place == ort::Place::anywhere || (view.device == wanted && operation.is_direct(view))) continue;
    from.push_back(view);
    view = to.emplace_back(operation.temporary(wanted, view.type, view.shape));
  }
  if (!to.empty()) operation.copy(to, from);
  if (!std::ranges::is_sorted(inputs, {}, &model::Operand::index))
    std::ranges::sort(inputs, {}, &model::Operand::index);
  return inputs;
}

void Session::run_with_known_shapes(Operation& operation, const Call& call, replay::Entry& entry,
                                    const Operands& inputs, Operands& outputs) {
  place_results(operation, call, interface().outputs, entry.output_shapes);
  const ByteSet read = bytes_at_risk(call, inputs);
  std::vector<View> to;
  std::vector<View> from;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const View& result = call.outputs[i].result.view;
    outputs[i].view = result;
    if (result.device == device_.id() && operation.is_direct(result) && !read.intersects(result.range())) continue;
    to.push_back(result);
    outputs[i].view = from.emplace_back(operation.temporary(device_.id(), result.type, result.shape));
  }
  replayer_->run(operation, entry, inputs, outputs);
  if (!to.empty()) operation.copy(to, from);
}

void Session::run_to_find_shapes(Operation& operation, const Call& call, replay::Replayer::Plan plan,
                                 const Operands& inputs, const Operands& outputs) {
  ort::Engine::Turn turn(*engine_, operation.stream());
  auto results = turn.run(inputs, outputs, false);
  replayer_->learn(std::move(plan), inputs, results.views);
  std::vector<Dims> shapes;
  shapes.reserve(outputs.size());
  std::vector<Tensor> ready;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const View& view = results.views[i];
    shapes.push_back(view.shape);
    if (!device_.id().is_host() || !results.owners[i] || !may_stay_with_ort(call, call.outputs[i], view.shape))
      continue;
    ready.resize(outputs.size());
    ready[i] = {view, std::make_shared<Storage>(device_, results.owners[i], std::nullopt)};
  }
  place_results(operation, call, interface().outputs, shapes, ready);

  const ByteSet read = bytes_at_risk(call, inputs);
  std::vector<View> to;
  std::vector<View> from;
  to.reserve(outputs.size());
  from.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!ready.empty() && ready[i].storage) continue;
    to.push_back(call.outputs[i].result.view);
    // An output that is an input itself is read from there, where a buffer could overwrite it first.
    const View& view = results.views[i];
    from.push_back(read.intersects(view.range()) ? operation.copy_to(view.device, view) : view);
  }
  operation.copy(to, from);
}

Session::Statistics Session::statistics() const {
  const auto replay = replayer_->statistics();
  const auto* gpu = dynamic_cast<const CudaDevice*>(&device_);
  const DeviceScope scope(device_);
  return {{"calls", calls_},
          {"replays", replay.replays},
          {"recordings", replay.recordings},
          {"host_copies", counts_.host_copies},
          {"device_copies", counts_.device_copies},
          {"host_waits", counts_.host_waits},
          {"cached_recordings", replay.cached_recordings},
          {"recording_bytes", replay.recording_bytes},
          {"gpu_bytes", gpu != nullptr ? gpu->reserved_bytes() : 0}};
}

std::string Session::explain() const {
  const DeviceScope scope(device_);
  std::string report =
      text("Device: ", device_.id(), " (", device_.name(), "), ONNX Runtime ", ort::Engine::version(), "\n");
  if (!device_.id().is_host()) {
    std::vector<std::string> host_inputs;
    for (std::size_t i = 0; i < interface().inputs.size(); ++i) {
      if (engine_->place_of(i) == ort::Place::host) host_inputs.push_back(interface().inputs[i].name);
    }
    report += text("Inputs read on the host: ", list_briefly(host_inputs), "\n");
    report += text("Nodes on the CPU: ", list_briefly(engine_->cpu_nodes()), "\n");
  }
  return text(report, "Run by zerobind's own operators: ", fused_.empty() ? "none" : fused_, "\n",
              replayer_->explain());
}

void Session::trim() {
  const DeviceScope scope(device_);
  replayer_->drop_recordings();
  engine_->trim();
  device_.retirement().collect_all();
  device_.trim();
}

}  // namespace zerobind
