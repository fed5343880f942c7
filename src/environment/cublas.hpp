#pragma once

#include <cstddef>

#include "environment/libraries.hpp"

// Declared here because cuBLAS's headers come only with its 400 MB wheel. Each returns 0 on success.
extern "C" {
int cublasSetStream_v2(void* handle, void* stream);
int cublasSetWorkspace_v2(void* handle, void* workspace, std::size_t bytes);
}

namespace zerobind {

// The copy of cuBLAS that ORT uses.
class Cublas {
  static void* symbol(const char* name);

 public:
  ZB_IMPORT(cublasSetStream_v2);
  ZB_IMPORT(cublasSetWorkspace_v2);
};

const Cublas& cublas();
void check_cublas(int status, const char* function);

}  // namespace zerobind

#define ZB_CUBLAS(function, ...) ::zerobind::check_cublas(::zerobind::cublas().function(__VA_ARGS__), #function)
