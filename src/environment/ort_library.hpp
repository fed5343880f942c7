#pragma once

#include <filesystem>
#include <functional>

namespace zerobind {

struct OrtLibrary {
  void* handle;
  std::filesystem::path path;
  // In a Python process, the descriptor that ORT takes for its folder. Otherwise -1.
  int folder;

  std::filesystem::path cuda_provider() const { return path.parent_path() / "libonnxruntime_providers_cuda.so"; }
};

// The library in ZEROBIND_ORT_LIBRARY, else the first in the added folders, else the system's.
const OrtLibrary& ort_library();

// Python's `onnxruntime` module has a core of its own, and a provider serves only the core that loaded it first.
// So in Python, `load` makes our core load a second instance of the CUDA provider.
void load_own_cuda_provider(const std::function<void()>& load);

}  // namespace zerobind
