#pragma once

#include <filesystem>

namespace zerobind {

struct OrtLibrary {
  void* handle;
  std::filesystem::path path;
};

// The library in ZEROBIND_ORT_LIBRARY, else the first in the added folders, else the system's.
const OrtLibrary& ort_library();

// Loads what ORT's CUDA provider needs, and returns its major version of CUDA. Throws one setup error that lists
// all that is missing, with the fixes.
int load_cuda_libraries();

}  // namespace zerobind
