#include "environment/ort_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "environment/driver.hpp"

namespace zerobind {
namespace {

OrtLibrary open_ort() {
  std::string name = "libonnxruntime.so.1";
  if (const char* chosen = std::getenv("ZEROBIND_ORT_LIBRARY"); chosen != nullptr && *chosen != '\0') {
    name = chosen;
  } else if (const auto found = find_libraries("libonnxruntime.so"); !found.empty()) {
    name = found.front();
  }
  void* handle = dlopen(name.c_str(), RTLD_LAZY);
  if (handle == nullptr) {
    fail(Fault::setup, "ONNX Runtime could not be loaded: ", dlerror(),
         ". Run `pip install onnxruntime-gpu`, or set ZEROBIND_ORT_LIBRARY to the path of libonnxruntime.so.");
  }
  link_map* loaded = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  return {handle, loaded->l_name};
}

std::string describe_missing(const std::string& name, int cuda_major) {
  std::string problem = text(name, " could not be loaded (", dlerror(), ").");
  for (const auto& other : find_libraries(name.substr(0, name.rfind('.') + 1))) {
    if (other.filename() != name) problem += text(" ", other.native(), " is another version.");
  }
  return text(problem, " This ONNX Runtime needs it, for CUDA ", cuda_major, ". Run `pip install 'zerobind[cuda]'`",
              ", or put its folder on LD_LIBRARY_PATH.");
}

void check_driver(int cuda_major) {
  int version = 0;
  ZB_CUDA(cuDriverGetVersion, &version);
  if (version / 1000 < cuda_major) {
    fail(Fault::setup, "the NVIDIA driver (libcuda.so.1) supports CUDA ", version / 1000,
         ", but this ONNX Runtime needs CUDA ", cuda_major, ". Update the driver.");
  }
}

[[noreturn]] void refuse_gpu(const std::vector<std::string>& problems) {
  fail(Fault::setup, "the GPU cannot be used:\n- ", join(problems, "\n- "),
       "\nTo run on the CPU instead, ask for device=\"cpu\".");
}

int load_provider_needs() {
  const auto provider = ort_library().path.parent_path() / "libonnxruntime_providers_cuda.so";
  if (!std::filesystem::exists(provider)) {
    refuse_gpu({text(provider.native(), " is missing, so this ONNX Runtime is a CPU build. Run `pip uninstall ",
                     "onnxruntime && pip install --force-reinstall onnxruntime-gpu`.")});
  }
  auto names = needed_libraries(provider);
  int cuda_major = 0;
  for (const auto& name : names) {
    if (name.starts_with("libcublas.so.")) cuda_major = std::stoi(name.substr(name.rfind('.') + 1));
  }
  // The provider opens these itself, too late for a clear error.
  for (const auto& name : {std::string("libcudnn.so.9"), text("libnvrtc.so.", cuda_major)}) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  std::vector<std::string> problems;
  try {
    check_driver(cuda_major);
  } catch (const Error& error) {
    problems.emplace_back(error.what());
  }
  for (const auto& name : names) {
    const bool from_nvidia = name.starts_with("libcu") || name.starts_with("libnv");
    if (from_nvidia && name != "libcuda.so.1" && open_library(name) == nullptr) {
      problems.push_back(describe_missing(name, cuda_major));
    }
  }
  if (!problems.empty()) refuse_gpu(problems);
  // Only FFT operators need it. Its version is one below CUDA's.
  open_library(text("libcufft.so.", cuda_major - 1));
  return cuda_major;
}

}  // namespace

const OrtLibrary& ort_library() {
  static const auto* library = new OrtLibrary(open_ort());
  return *library;
}

int load_cuda_libraries() {
  static const int cuda_major = load_provider_needs();
  return cuda_major;
}

}  // namespace zerobind
