#include "ort/api.hpp"

#include "base/log.hpp"
#include "environment/finding.hpp"
#include "environment/libraries.hpp"
#include "environment/ort_library.hpp"

namespace zerobind::ort {
namespace {

void pass_on(void* /*context*/, OrtLoggingLevel severity, const char* /*category*/, const char* /*id*/,
             const char* /*place*/, const char* message) {
  const LogHandler handler = log_handler();
  // We cause these ourselves, by reading the optimised graph and by taking constants into fused operators.
  const std::string_view line = message;
  const bool is_our_doing = line.starts_with("Serializing optimized model") || line.starts_with("Removing initializer");
  if (handler != nullptr && !is_our_doing) ignoring_errors([&] { handler(severity, message); });
}

Runtime* start() {
  constexpr int kOldestApi = 24;
  const OrtLibrary& library = ort_library();
  const auto get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(
      find_symbol(library.handle, "OrtGetApiBase", library.path.native(), kReinstallOrt));
  const std::string version = get_base()->GetVersionString();
  const int minor = std::stoi(version.substr(version.find('.') + 1));
  if (minor < kOldestApi) {
    throw SetupFault(
        text(library.path.native(), " is ONNX Runtime ", version, ", but 1.", kOldestApi, " or later is needed."),
        "Run `pip install --upgrade onnxruntime-gpu`.");
  }
  Ort::InitApi(get_base()->GetApi(kOldestApi));
  Ort::Env env = log_handler() != nullptr ? Ort::Env(ORT_LOGGING_LEVEL_WARNING, "zerobind", pass_on, nullptr)
                                          : Ort::Env(ORT_LOGGING_LEVEL_ERROR, "zerobind");
  return new Runtime{std::move(env), version, minor};
}

}  // namespace

Runtime& runtime() {
  // Never destroyed: sessions may outlive static destructors.
  static Runtime* const started = start();
  return *started;
}

}  // namespace zerobind::ort
