#include "ort/setup.hpp"

#include <algorithm>
#include <mutex>

#include "environment/cuda_setup.hpp"
#include "environment/ort_library.hpp"
#include "ort/api.hpp"

namespace zerobind::ort {
namespace {

std::string examine_build(int& cuda_major) {
  const std::string found = text(ort_library().path.native(), " is version ", runtime().version);
  cuda_major = cuda_major_version();
  if (std::ranges::count(Ort::GetAvailableProviders(), "CUDAExecutionProvider") == 0) {
    throw SetupFault(text(found, ", a CPU build that was installed over the GPU build."), kReinstallOrt);
  }
  return text(found, ", for CUDA ", cuda_major, ".");
}

void load_provider() {
  try {
    load_own_cuda_provider([] { Ort::CUDAProviderOptions().Update({}); });
  } catch (const Ort::Exception& error) {
    throw SetupFault(text("ONNX Runtime's CUDA provider did not load: ", error.what()), kReinstallOrt);
  }
}

}  // namespace

std::vector<Finding> diagnose() {
  int cuda_major = 0;
  std::vector findings{look_at("onnxruntime", [&] { return examine_build(cuda_major); })};
  const auto append = [&](const std::vector<Finding>& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  if (findings.emplace_back(examine_driver(cuda_major)).fix.empty()) append(examine_gpus(cuda_major));
  if (cuda_major > 0) append(examine_cuda_libraries());
  return findings;
}

void prepare_gpu(DeviceId gpu) {
  static std::mutex mutex;
  static std::vector<DeviceId> ready;
  const std::scoped_lock lock(mutex);
  if (std::ranges::count(ready, gpu) > 0) return;
  std::string faults;
  for (const auto& [topic, words, fix] : diagnose()) {
    const bool is_another_gpu = topic.starts_with("cuda:") && topic != text(gpu);
    if (!fix.empty() && !is_another_gpu) faults += text("\n- ", words, ' ', fix);
  }
  if (!faults.empty()) {
    fail(Fault::setup, "the GPU cannot be used:", faults, "\nTo run on the CPU instead, ask for device=\"cpu\".");
  }
  if (ready.empty()) load_provider();
  ready.push_back(gpu);
}

}  // namespace zerobind::ort
