#include "ort/loader.hpp"

#include <onnxruntime_session_options_config_keys.h>

#include "environment/files.hpp"
#include "model/document.hpp"
#include "ort/introspection.hpp"
#include "ort/options.hpp"
#include "ort/values.hpp"

namespace zerobind::ort {
namespace {

namespace fs = std::filesystem;

// Only a saved model shows the nodes that ORT adds and fuses. Its weights are not wanted.
fs::path ask_for_optimized_graph(Ort::SessionOptions& options, const fs::path& folder) {
  fs::create_symlink("/dev/null", folder / "weights");
  fs::path file = folder / "optimized.onnx";
  options.SetOptimizedModelFilePath(file.c_str());
  options.AddConfigEntry(kOrtSessionOptionsOptimizedModelExternalInitializersFileName, "weights");
  options.AddConfigEntry(kOrtSessionOptionsRecordEpGraphAssignmentInfo, "1");
  return file;
}

// Gives each input its new name, and feeds its old one from that through an Identity node.
void rename_inputs(Ort::Graph& graph, const Ort::Session& session, const std::vector<std::string>& new_names) {
  const auto names = session.GetInputNames();
  std::vector<Ort::ValueInfo> inputs;
  for (std::size_t i = 0; i < new_names.size(); ++i) {
    const Ort::TypeInfo type =
        i < names.size() ? session.GetInputTypeInfo(i) : session.GetOverridableInitializerTypeInfo(i - names.size());
    inputs.emplace_back(new_names[i], type.GetConst());
    if (i >= names.size() || names[i] == new_names[i]) continue;
    Ort::Node node("Identity", "", new_names[i], {new_names[i]}, {names[i]});
    graph.AddNode(node);
  }
  graph.SetInputs(inputs);
}

Ort::Session open_session(const Source& source, const Ort::SessionOptions& options, Ort::Graph additions) {
  const Ort::Env& env = runtime().env;
  const auto open = [&](auto... model) {
    if (additions == nullptr) return Ort::Session(env, model..., options);
    Ort::Model edits({{kOwnDomain, kOwnDomainVersion}});
    edits.AddGraph(additions);
    Ort::Session session = Ort::Session::CreateModelEditorSession(env, model..., options);
    session.FinalizeModelEditorSession(edits, options);
    return session;
  };
  if (const auto* path = std::get_if<fs::path>(&source.model)) return open(path->c_str());
  const auto bytes = std::get<std::span<const std::byte>>(source.model);
  return open(static_cast<const void*>(bytes.data()), bytes.size());
}

// Sets the session and its facts.
LoadedModel load_once(const Source& source, CudaProvider* cuda, Ort::Graph additions) {
  Ort::SessionOptions options = make_session_options(source.session_options);
  if (!source.data_folder.empty()) {
    options.AddConfigEntry(kOrtSessionOptionsModelExternalInitializersFileFolderPath, source.data_folder.c_str());
  }
  if (!source.data.empty()) {
    options.AddExternalInitializersFromFilesInMemory(
        {Source::kDataName}, {const_cast<char*>(reinterpret_cast<const char*>(source.data.data()))},
        {source.data.size()});
  }
  try {
    if (cuda != nullptr) cuda->configure(options, source.provider_options);
  } catch (const Ort::Exception& error) {
    fail(Fault::setup, "ONNX Runtime's CUDA provider did not load: ", error.what());
  }
  const TemporaryFolder folder;
  const fs::path optimized = ask_for_optimized_graph(options, folder.path());
  LoadedModel loaded;
  const auto open = [&] { loaded.session = open_session(source, options, std::move(additions)); };
  try {
    cuda != nullptr ? cuda->with_allocators(open) : open();
  } catch (const Ort::Exception& error) {
    if (cuda != nullptr) cuda->rethrow_allocation_failure();
    fail(Fault::model, "the model did not load: ", error.what());
  }
  loaded.facts = examine(model::Document(optimized).graph());
  return loaded;
}

// Data, as opposed to a size, an axis or a flag.
bool looks_like_data(const model::TensorSpec& input) {
  if (input.optional) return false;
  if (!input.shape) return true;
  constexpr std::int64_t kFewValues = 16;
  const bool is_small = std::ranges::none_of(*input.shape, [](std::int64_t size) { return size < 0; }) &&
                        input.shape->product() <= kFewValues;
  return !is_small && (input.shape->size() > 1 || input.type != ElementType::int64);
}

// ORT assumes that inputs start on the host. So it moves a node such as x / x.shape[0] to the CPU, and x with it.
// Behind an Identity node, x counts as being on the GPU. If the host needs it after all, the model stays as it was.
void keep_data_on_gpu(LoadedModel& loaded, Source source, CudaProvider& cuda) {
  std::vector<std::string> names = loaded.input_names;
  const auto memory = loaded.session.GetMemoryInfoForInputs();
  for (std::size_t i = 0; i < memory.size(); ++i) {
    if (loaded.facts.read_values.contains(names[i]) && device_of(memory[i]).is_host() &&
        looks_like_data(loaded.interface.inputs[i])) {
      names[i].insert(0, "zerobind.on_gpu.");
    }
  }
  if (names == loaded.input_names) return;
  Ort::Graph additions;
  rename_inputs(additions, loaded.session, names);
  cuda.add_nodes(additions);
  auto& options = source.session_options;
  auto disabled =
      std::ranges::find(options, kOrtSessionOptionsDisableSpecifiedOptimizers, &model::Pairs::value_type::first);
  if (disabled == options.end())
    disabled = options.emplace(options.end(), kOrtSessionOptionsDisableSpecifiedOptimizers, "");
  disabled->second.insert(0, disabled->second.empty() ? "EliminateIdentity" : "EliminateIdentity,");
  LoadedModel second;
  try {
    second = load_once(source, &cuda, std::move(additions));
  } catch (const Error& error) {
    // As for a model that does not import the operator set that Identity is in.
    if (error.fault() == Fault::model) return;
    throw;
  }
  if (second.facts.download_nodes > loaded.facts.download_nodes) return;
  loaded = {std::move(second.session), std::move(second.facts), std::move(loaded.interface), std::move(names)};
}

}  // namespace

LoadedModel load_model(const Source& source, CudaProvider* cuda) {
  if (cuda == nullptr && !source.provider_options.empty()) {
    fail(Fault::input, "provider_options: '", source.provider_options[0].first, "' is for a GPU, but device is cpu");
  }
  for (const Operator& definition : source.operators) cuda->add_operator(definition);
  Ort::Graph additions(nullptr);
  if (cuda != nullptr && cuda->can_capture()) cuda->add_nodes(additions = Ort::Graph());
  LoadedModel loaded = load_once(source, cuda, std::move(additions));
  loaded.interface = read_interface(loaded.session);
  for (const auto& input : loaded.interface.inputs) loaded.input_names.push_back(input.name);
  if (cuda != nullptr) keep_data_on_gpu(loaded, source, *cuda);
  return loaded;
}

}  // namespace zerobind::ort
