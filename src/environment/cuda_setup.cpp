#include "environment/cuda_setup.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "environment/driver.hpp"
#include "environment/ort_library.hpp"

namespace zerobind {
namespace {

constexpr std::string_view kCudnn = "libcudnn.so.9";

std::string load_library(const std::string& name, int cuda_major) {
  void* library = open_library(name);
  if (library == nullptr) {
    std::string problem = text(name, " could not be loaded (", dlerror(), ").");
    for (const auto& other : find_libraries(name.substr(0, name.rfind('.') + 1))) {
      if (other.filename() != name) problem += text(" ", other.native(), " is another version.");
    }
    throw SetupFault(text(problem, " This ONNX Runtime needs it, for CUDA ", cuda_major, "."), kInstallCuda);
  }
  const std::filesystem::path path = path_of_library(library);
  if (name != kCudnn) return path;
  // Its builds for each CUDA have one name, and pip writes one over another.
  const auto built_for =
      reinterpret_cast<std::size_t (*)()>(find_symbol(library, "cudnnGetCudartVersion", name, kInstallCuda));
  if (const auto major = static_cast<int>(built_for() / 1000); major != cuda_major) {
    throw SetupFault(
        text(path.native(), " is for CUDA ", major, ", but this ONNX Runtime is for CUDA ", cuda_major, "."),
        text("Run `pip uninstall -y nvidia-cudnn-cu", major, " && pip install --force-reinstall nvidia-cudnn-cu",
             cuda_major, "`."));
  }
  return path;
}

}  // namespace

int cuda_major_version() {
  const std::filesystem::path provider = ort_library().cuda_provider();
  if (!std::filesystem::exists(provider)) {
    throw SetupFault(text(provider.native(), " is missing, so this ONNX Runtime is a CPU build."), kReinstallOrt);
  }
  for (const std::string& name : needed_libraries(provider)) {
    if (name.starts_with("libcublas.so.")) return std::stoi(name.substr(name.rfind('.') + 1));
  }
  throw SetupFault(text(provider.native(), " is not a CUDA provider."), kReinstallOrt);
}

Finding examine_driver(int cuda_major) {
  return look_at("driver", [&] {
    int version = 0;
    ZB_CUDA(cuDriverGetVersion, &version);
    std::string found =
        text("The NVIDIA driver (libcuda.so.1) supports CUDA ", version / 1000, '.', version % 1000 / 10);
    if (version / 1000 >= cuda_major) return found + '.';
    throw SetupFault(text(found, ", which is too old: this ONNX Runtime needs CUDA ", cuda_major, "."), kDriverFix);
  });
}

std::vector<Finding> examine_gpus(int cuda_major) {
  const int oldest = cuda_major >= 13 ? 75 : 60;
  const auto dotted = [](int architecture) { return text(architecture / 10, '.', architecture % 10); };
  int count = 0;
  ZB_CUDA(cuDeviceGetCount, &count);
  std::vector<Finding> findings;
  for (int index = 0; index < count; ++index) {
    CUdevice gpu = 0;
    std::size_t bytes = 0;
    ZB_CUDA(cuDeviceGet, &gpu, index);
    ZB_CUDA(cuDeviceTotalMem, &bytes, gpu);
    const int architecture = gpu_architecture(gpu);
    Finding& found = findings.emplace_back(
        text("cuda:", index),
        text(gpu_name(gpu), " has ", bytes >> 20U, " MiB and compute capability ", dotted(architecture), '.'));
    if (architecture >= oldest) continue;
    found.text += text(" CUDA ", cuda_major, " needs ", dotted(oldest), " or later.");
    found.fix = cuda_major >= 13 && architecture >= 60
                    ? "Use ONNX Runtime for CUDA 12: run `pip install 'onnxruntime-gpu[cuda,cudnn]==1.24.*'`."
                    : "Choose a newer GPU, as with `export CUDA_VISIBLE_DEVICES=1`.";
  }
  return findings;
}

std::vector<Finding> examine_cuda_libraries() {
  const int cuda_major = cuda_major_version();
  auto names = needed_libraries(ort_library().cuda_provider());
  std::erase_if(names, [](const std::string& name) {
    return name == "libcuda.so.1" || !(name.starts_with("libcu") || name.starts_with("libnv"));
  });
  // The provider opens these itself, too late for a clear error.
  for (const auto& name : {std::string(kCudnn), text("libnvrtc.so.", cuda_major)}) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  std::vector<Finding> findings;
  findings.reserve(names.size());
  for (const auto& name : names) findings.push_back(look_at(name, [&] { return load_library(name, cuda_major); }));
  // Only FFT operators need it. Its version is one below CUDA's.
  open_library(text("libcufft.so.", cuda_major - 1));
  return findings;
}

}  // namespace zerobind
