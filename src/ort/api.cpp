#include "ort/api.hpp"

#include "environment/finding.hpp"
#include "environment/libraries.hpp"
#include "environment/ort_library.hpp"

namespace zerobind::ort {
namespace {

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
  return new Runtime{Ort::Env(ORT_LOGGING_LEVEL_ERROR, "zerobind"), version, minor};
}

}  // namespace

Runtime& runtime() {
  // Never destroyed: sessions may outlive static destructors.
  static Runtime* const started = start();
  return *started;
}

}  // namespace zerobind::ort
