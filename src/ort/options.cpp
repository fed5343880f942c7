#include "ort/options.hpp"

#include <charconv>
#include <functional>
#include <map>

#include "base/error.hpp"
#include "base/log.hpp"

namespace zerobind::ort {
namespace {

using Reasons = std::map<std::string_view, const char*>;

constexpr const char* kOwnMemory = "zerobind manages the memory; see replay_memory= and trim()";
constexpr const char* kOwnStream = "zerobind orders each call on the caller's stream; see stream=";
constexpr const char* kOwnGraphFile = "zerobind uses it to read the optimised graph";

void refuse_if_listed(const Reasons& reasons, std::string_view key, const char* dictionary, const std::string& given) {
  if (const auto found = reasons.find(key); found != reasons.end()) {
    fail(Fault::input, dictionary, ": '", given, "' cannot be set, because ", found->second);
  }
}

int to_number(const std::string& key, const std::string& value) {
  int number = 0;
  const auto parsed = std::from_chars(value.data(), value.data() + value.size(), number);
  if (parsed.ec != std::errc{} || parsed.ptr != value.data() + value.size()) {
    fail(Fault::input, "session_options: expected an integer for '", key, "', got '", value, "'");
  }
  return number;
}

const Reasons& refused_by_provider() {
  static const Reasons reasons{
      {"device_id", "device= chooses the GPU"},
      {"enable_cuda_graph", "zerobind records graphs of its own; see replay="},
      {"user_compute_stream", kOwnStream},
      {"has_user_compute_stream", kOwnStream},
      {"do_copy_in_default_stream", kOwnStream},
      {"use_ep_level_unified_stream", kOwnStream},
      {"gpu_external_alloc", kOwnMemory},
      {"gpu_external_free", kOwnMemory},
      {"gpu_external_empty_cache", kOwnMemory},
      {"gpu_mem_limit", kOwnMemory},
      {"arena_extend_strategy", kOwnMemory},
  };
  return reasons;
}

void refuse_unsafe_session_option(const std::string& key) {
  static const Reasons reasons{
      {"execution_mode", kOwnStream},
      {"enable_mem_pattern", kOwnMemory},
      {"use_env_allocators", kOwnMemory},
      {"use_device_allocator_for_initializers", kOwnMemory},
      {"optimized_model_filepath", kOwnGraphFile},
      {"optimized_model_external_initializers_file_name", kOwnGraphFile},
      {"optimized_model_external_initializers_min_size_in_bytes", kOwnGraphFile},
      {"save_model_format", kOwnGraphFile},
      {"record_ep_graph_assignment_info", kOwnGraphFile},
  };
  // ORT takes most of these, and the provider's, under a prefix too.
  const std::string_view last_part = std::string_view(key).substr(key.rfind('.') + 1);
  refuse_if_listed(key.starts_with("ep.") ? refused_by_provider() : reasons, last_part, "session_options", key);
}

void apply(Ort::SessionOptions& options, const std::string& key, const std::string& value) {
  const auto number = [&] { return to_number(key, value); };
  const std::map<std::string_view, std::function<void()>> attributes{
      {"intra_op_num_threads", [&] { options.SetIntraOpNumThreads(number()); }},
      {"inter_op_num_threads", [&] { options.SetInterOpNumThreads(number()); }},
      {"graph_optimization_level",
       [&] { options.SetGraphOptimizationLevel(static_cast<GraphOptimizationLevel>(number())); }},
      {"log_severity_level", [&] { options.SetLogSeverityLevel(number()); }},
      {"logid", [&] { options.SetLogId(value.c_str()); }},
      {"use_deterministic_compute", [&] { options.SetDeterministicCompute(number() != 0); }},
      {"enable_cpu_mem_arena", [&] { number() != 0 ? options.EnableCpuMemArena() : options.DisableCpuMemArena(); }},
      {"profile_file_prefix", [&] { options.EnableProfiling(value.c_str()); }},
      {"custom_ops_library", [&] { options.RegisterCustomOpsLibrary(value.c_str()); }},
  };
  if (const auto found = attributes.find(key); found != attributes.end()) {
    found->second();
  } else if (key.find('.') != std::string::npos) {
    options.AddConfigEntry(key.c_str(), value.c_str());
  } else {
    std::vector<std::string_view> names;
    names.reserve(attributes.size());
    for (const auto& [name, setter] : attributes) names.push_back(name);
    fail(Fault::input, "session_options: expected one of ", join(names), " or an ORT configuration key such as ",
         "'session.disable_prepacking', got '", key, "'");
  }
}

}  // namespace

Ort::SessionOptions make_session_options(const model::Pairs& chosen) {
  Ort::SessionOptions options;
  // Every failure comes back as an error with the same words, so the terminal needs none of it.
  options.SetLogSeverityLevel(log_handler() != nullptr ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_FATAL);
  for (const auto& [key, value] : chosen) {
    refuse_unsafe_session_option(key);
    try {
      apply(options, key, value);
    } catch (const Ort::Exception& error) {
      fail(Fault::input, "session_options: '", key, "': ", error.what());
    }
  }
  return options;
}

Ort::CUDAProviderOptions make_provider_options(const model::Pairs& chosen, int gpu, void* stream) {
  // ORT's default spends several times longer on each new shape, for the same kind of guess.
  std::unordered_map<std::string, std::string> values{{"device_id", text(gpu)},
                                                      {"cudnn_conv_algo_search", "HEURISTIC"}};
  for (const auto& [key, value] : chosen) {
    refuse_if_listed(refused_by_provider(), key, "provider_options", key);
    values[key] = value;
  }
  Ort::CUDAProviderOptions options;
  try {
    options.Update(values);
  } catch (const Ort::Exception& error) {
    fail(Fault::input, "provider_options: ", error.what());
  }
  // Last, because Update() resets it.
  options.UpdateWithValue("user_compute_stream", stream);
  return options;
}

}  // namespace zerobind::ort
