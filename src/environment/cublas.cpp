#include "environment/cublas.hpp"

#include "base/error.hpp"
#include "environment/ort_library.hpp"

namespace zerobind {

void* Cublas::symbol(const char* name) {
  return find_symbol(open_library(text("libcublas.so.", load_cuda_libraries())), name, "cuBLAS is too old.");
}

const Cublas& cublas() {
  static const Cublas loaded;
  return loaded;
}

void check_cublas(int status, const char* function) {
  if (status != 0) fail(Fault::other, function, " failed with status ", status);
}

}  // namespace zerobind
