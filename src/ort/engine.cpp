#include "ort/engine.hpp"

#include <onnxruntime_run_options_config_keys.h>

#include "base/scope_exit.hpp"
#include "device/cuda/launch.hpp"
#include "environment/driver.hpp"
#include "ort/introspection.hpp"
#include "ort/loader.hpp"
#include "ort/values.hpp"

namespace zerobind::ort {
namespace {

constexpr int kFirstRecordableVersion = 32;

struct InputRoute {
  Place place = Place::device;
  bool read_by_ort = true;
};

struct OutputRoute {
  std::size_t first_listing = 0;
  bool made_on_host = false;
  // ORT leaves a bound output unwritten if it is also an input.
  std::optional<std::size_t> same_as_input;
  bool is_constant = false;
  // A constant is fetched once, because ORT copies it outside the stream.
  HostBlock constant_bytes;
  std::optional<View> constant;
};

const model::Operand* find(Operands operands, std::optional<std::size_t> index) {
  const auto found = std::ranges::find(operands, index, &model::Operand::index);
  return found == operands.end() ? nullptr : &*found;
}

// ORT's own wrapper leaks the values if it runs out of memory.
std::vector<Ort::Value> take_outputs(Ort::IoBinding& binding, std::size_t count) {
  std::vector<Ort::Value> values;
  values.reserve(count);
  Ort::AllocatorWithDefaultOptions allocator;
  OrtValue** taken = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetBoundOutputValues(binding, allocator, &taken, &count));
  for (OrtValue* value : std::span(taken, count)) values.emplace_back(value);
  allocator.Free(static_cast<void*>(taken));
  return values;
}

Fault classify(const Ort::Exception& error) {
  const std::string_view message = error.what();
  const auto says = [&](const char* words) { return message.find(words) != std::string_view::npos; };
  if (says("bad_alloc") || says("Failed to allocate memory") || says("out of memory") || says("ALLOC_FAILED")) {
    return Fault::out_of_memory;
  }
  if (says("CUDA failure") || says("CUDA error")) return Fault::other;
  return error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED ? Fault::model : Fault::input;
}

}  // namespace

struct Engine::State {
  State(Device& chosen, const Source& source, bool will_record, TransferCounts& transfer_counts);

  void plan_routes();
  std::string find_obstacle(bool will_record) const;
  Turn::Results execute(Operands inputs, Operands outputs, bool into_views, bool wait);
  void bind_inputs(Ort::IoBinding& binding, Operands inputs) const;
  bool works_outside_stream(Operands inputs, Operands outputs) const;
  const OrtMemoryInfo* memory_info(DeviceId place) const { return place.is_host() ? host_memory : cuda->memory_info(); }
  [[noreturn]] void fail_run(const Ort::Exception& error, Operands inputs) const;

  Device& device;
  TransferCounts& counts;
  std::unique_ptr<CudaProvider> cuda;
  Ort::MemoryInfo host_memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  Ort::RunOptions waiting_run;
  Ort::RunOptions queued_run;
  Ort::Session session{nullptr};
  model::Interface interface;
  GraphFacts facts;
  std::vector<std::string> input_names;
  std::string obstacle;
  std::vector<InputRoute> input_routes;
  std::vector<OutputRoute> output_routes;
  std::mutex turn_mutex;
  Mark last_turn;
};

Engine::State::State(Device& chosen, const Source& source, bool will_record, TransferCounts& transfer_counts)
    : device(chosen), counts(transfer_counts) {
  if (auto* gpu = dynamic_cast<CudaDevice*>(&device)) {
    cuda =
        std::make_unique<CudaProvider>(*gpu, counts, will_record && runtime().minor_version >= kFirstRecordableVersion);
  }
  LoadedModel loaded = load_model(source, cuda.get());
  session = std::move(loaded.session);
  interface = std::move(loaded.interface);
  facts = std::move(loaded.facts);
  input_names = std::move(loaded.input_names);
  obstacle = find_obstacle(will_record);
  plan_routes();
  queued_run.AddConfigEntry(kOrtRunOptionsConfigDisableSynchronizeExecutionProviders, "1");
  if (cuda) cuda->memory().finish_loading(facts.subgraph_returns_constant);
}

std::string Engine::State::find_obstacle(bool will_record) const {
  if (!will_record) return "the session was opened with replay off";
  if (!cuda) return "the CPU has no launches to save";
  if (runtime().minor_version < kFirstRecordableVersion) {
    return text("it needs ONNX Runtime 1.", kFirstRecordableVersion, " or later");
  }
  if (!cuda->can_capture()) return "on this driver, recording would disturb other threads";
  return facts.obstacle;
}

void Engine::State::plan_routes() {
  input_routes.resize(interface.inputs.size());
  output_routes.resize(interface.outputs.size());
  const auto input_memory = session.GetMemoryInfoForInputs();
  for (std::size_t i = 0; i < input_memory.size(); ++i) {
    if (!facts.read_values.contains(input_names[i])) {
      input_routes[i] = {Place::anywhere, false};
    } else if (cuda && device_of(input_memory[i]).is_host()) {
      input_routes[i].place = Place::host;
    }
  }
  std::map<std::string_view, std::size_t> listings;
  const auto output_memory = session.GetMemoryInfoForOutputs();
  for (std::size_t i = 0; i < output_routes.size(); ++i) {
    OutputRoute& route = output_routes[i];
    const std::string& name = interface.outputs[i].name;
    route.first_listing = listings.try_emplace(name, i).first->second;
    route.is_constant = cuda && facts.constant_outputs.contains(name);
    route.made_on_host = route.is_constant || output_memory[i] == nullptr || device_of(output_memory[i]).is_host();
    const auto input = std::ranges::find(interface.inputs, name, &model::TensorSpec::name);
    if (input == interface.inputs.end()) continue;
    route.same_as_input = input - interface.inputs.begin();
    if (Place& place = input_routes[*route.same_as_input].place; place == Place::anywhere) place = Place::device;
  }
}

void Engine::State::bind_inputs(Ort::IoBinding& binding, Operands inputs) const {
  for (const auto& [index, view] : inputs) {
    // ORT would download an input that nothing reads, unless told that it is on the host already.
    const DeviceId place = input_routes[index].read_by_ort ? view.device : kHost;
    binding.BindInput(input_names[index].c_str(), borrow(view, memory_info(place)));
  }
}

Engine::Turn::Results Engine::State::execute(Operands inputs, Operands outputs, bool into_views, bool wait) {
  Turn::Results results{std::vector<View>(outputs.size()), std::vector<Owner>(outputs.size())};
  constexpr std::size_t kUnbound = SIZE_MAX;
  std::vector<std::size_t> slots(interface.outputs.size(), kUnbound);
  std::vector<std::size_t> fetched;
  try {
    Ort::IoBinding binding(session);
    bind_inputs(binding, inputs);
    std::size_t bound = 0;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto& [index, view] = outputs[i];
      const OutputRoute& route = output_routes[index];
      const model::TensorSpec& spec = interface.outputs[index];
      const DeviceId place = route.made_on_host ? kHost : device.id();
      if (const auto* input = route.same_as_input ? find(inputs, route.same_as_input) : nullptr) {
        results.views[i] = input->view;
      } else if (route.constant) {
        results.views[i] = *route.constant;
      } else if (slots[index] != kUnbound) {
        fetched.push_back(i);
      } else if (into_views && view.device == place && spec.admits(view.shape)) {
        // ORT refuses a buffer that contradicts the declared shape, though it will make such an output itself.
        binding.BindOutput(spec.name.c_str(), borrow(view, memory_info(place)));
        results.views[i] = view;
        slots[index] = bound++;
      } else {
        binding.BindOutput(spec.name.c_str(), memory_info(place));
        fetched.push_back(i);
        slots[index] = bound++;
      }
    }
    if (bound > 0) session.Run(wait ? waiting_run : queued_run, binding);
    if (fetched.empty()) return results;
    std::vector<Ort::Value> values = take_outputs(binding, bound);
    for (const std::size_t i : fetched) results.views[i] = view_of(values.at(slots[outputs[i].index]).GetConst());
    for (const std::size_t i : fetched) {
      const View& view = results.views[i];
      Ort::Value& value = values[slots[outputs[i].index]];
      if (value != nullptr) results.owners[i] = std::make_shared<Ort::Value>(std::move(value));
      if (OutputRoute& route = output_routes[outputs[i].index]; route.is_constant && !route.constant) {
        route.constant_bytes.assign(view.data, view.data + view.bytes());
        route.constant = View::dense(route.constant_bytes.data(), kHost, view.type, view.shape);
      }
    }
    return results;
  } catch (const Ort::Exception& error) {
    fail_run(error, inputs);
  }
}

void Engine::State::fail_run(const Ort::Exception& error, Operands inputs) const {
  if (cuda) cuda->rethrow_allocation_failure();
  constexpr std::size_t kMostListed = 8;
  std::vector<std::string> shapes;
  for (const auto& [index, view] : inputs.first(std::min(inputs.size(), kMostListed))) {
    shapes.push_back(text("'", interface.inputs[index].name, "' ", view.shape));
  }
  fail(classify(error), "the model failed on inputs ", join(shapes), inputs.size() > kMostListed ? ", ..." : "", ": ",
       error.what());
}

bool Engine::State::works_outside_stream(Operands inputs, Operands outputs) const {
  // ORT does not say where it wants an input that has a default, and moves it as it is bound.
  return facts.subgraph_returns_constant ||
         std::ranges::any_of(inputs, [&](const auto& input) { return interface.inputs[input.index].has_default; }) ||
         std::ranges::any_of(outputs, [&](const auto& output) {
           return output_routes[output.index].is_constant && !output_routes[output.index].constant;
         });
}

Engine::Engine(Device& device, const Source& source, bool will_record, TransferCounts& counts) {
  runtime();
  state_ = std::make_unique<State>(device, source, will_record, counts);
}

Engine::~Engine() {
  ignoring_errors([&] { state_->device.wait_for(state_->last_turn); });
}

const std::string& Engine::version() { return runtime().version; }
const model::Interface& Engine::interface() const { return state_->interface; }
const GraphFacts& Engine::facts() const { return state_->facts; }
Place Engine::place_of(std::size_t input) const { return state_->input_routes[input].place; }
std::size_t Engine::first_listing(std::size_t output) const { return state_->output_routes[output].first_listing; }
std::vector<std::string> Engine::cpu_nodes() const { return list_cpu_nodes(state_->session); }
const std::string& Engine::obstacle() const { return state_->obstacle; }

void Engine::trim() {
  if (!state_->cuda) return;
  const std::scoped_lock lock(state_->turn_mutex);
  state_->device.order_after(state_->cuda->stream(), state_->last_turn);
  state_->cuda->memory().trim();
  state_->device.wait_for(state_->cuda->stream());
}

Engine::Turn::Turn(Engine& engine, Stream caller) : state_(*engine.state_), caller_(caller) {
  if (!state_.cuda) return;
  lock_ = std::unique_lock(state_.turn_mutex);
  // The last caller may still be copying its results out of memory that this run will reuse.
  state_.device.order_after(caller_, state_.last_turn);
}

Engine::Turn::~Turn() {
  if (state_.cuda) ignoring_errors([&] { state_.last_turn = state_.device.mark(caller_); });
}

Engine::Turn::Results Engine::Turn::run(Operands inputs, Operands outputs, bool into_views) {
  if (!state_.cuda) return state_.execute(inputs, outputs, into_views, true);
  CudaProvider& cuda = *state_.cuda;
  Device& device = state_.device;
  device.order_after(cuda.stream(), caller_);
  const bool outside_stream = state_.works_outside_stream(inputs, outputs);
  if (outside_stream) device.wait_for(cuda.stream());
  const bool wait = outside_stream || cuda.needs_waiting_run();
  const ScopeExit hand_back([&] {
    device.order_after(caller_, cuda.stream());
    cuda.after_run(wait);
  });
  state_.counts.host_copies += state_.facts.downloads;
  state_.counts.host_waits += state_.facts.downloads + (wait ? 1 : 0);
  return state_.execute(inputs, outputs, into_views, wait);
}

Program Engine::Turn::capture(Operands inputs, Operands outputs, Scratch& scratch) {
  if (state_.works_outside_stream(inputs, outputs)) fail(Fault::other, "it overrides an input's default value");
  CudaProvider& cuda = *state_.cuda;
  return cuda.capture(scratch, [&] {
    const Results results = state_.execute(inputs, outputs, true, false);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const View& to = outputs[i].view;
      const View& from = results.views[i];
      if (from.shape != to.shape) fail(Fault::other, "an output's shape changed while it was recorded");
      if (from.data == to.data || to.bytes() == 0) continue;
      if (from.device.is_host()) {
        cuda.memory().upload({to.data, from.data, to.bytes()});
      } else {
        ZB_CUDA(cuMemcpyAsync, cuda_address(to.data), cuda_address(from.data), to.bytes(), cuda_stream(cuda.stream()));
      }
    }
  });
}

}  // namespace zerobind::ort
