#include "environment/cublas.hpp"

#include "environment/cuda_setup.hpp"

namespace zerobind {

void* Cublas::symbol(const char* name) {
  return find_symbol(open_library(text("libcublas.so.", cuda_major_version())), name, "cuBLAS", kInstallCuda);
}

const Cublas& cublas() {
  static const Cublas loaded;
  return loaded;
}

}  // namespace zerobind
