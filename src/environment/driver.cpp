#include "environment/driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "base/error.hpp"

namespace zerobind {
namespace {

std::atomic<bool> started = false;
std::atomic<bool> forked = false;

std::string describe(const Driver& loaded, CUresult result) {
  const char* name = "an unknown error";
  const char* meaning = "";
  if (loaded.cuGetErrorName(result, &name) != CUDA_SUCCESS) return text("CUDA error ", result);
  loaded.cuGetErrorString(result, &meaning);
  return text(name, " (", meaning, ")");
}

Driver load() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) {
    fail(Fault::setup,
         "libcuda.so.1, the NVIDIA driver, was not found. Install the driver; in a container, also pass the GPU in "
         "(docker run --gpus all).");
  }
  const Driver loaded(library);
  if (const CUresult result = loaded.cuInit(0); result != CUDA_SUCCESS) {
    fail(Fault::setup, "the NVIDIA driver (libcuda.so.1) did not start: ", describe(loaded, result),
         ". Check nvidia-smi and CUDA_VISIBLE_DEVICES; in a forked process, use the 'spawn' start method.");
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  started = true;
  return loaded;
}

}  // namespace

void* Driver::symbol(const char* name) const {
  return find_symbol(library_, name, "The NVIDIA driver (libcuda.so.1) is too old: install version 580 or later.");
}

const Driver& driver() {
  static const Driver loaded = load();
  if (forked.load(std::memory_order_relaxed)) {
    fail(Fault::setup, "CUDA cannot be used in a process forked after it started. Use the 'spawn' start method.");
  }
  return loaded;
}

bool driver_has_started() { return started && !forked; }

void fail_cuda(CUresult result, const char* function) {
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Fault::out_of_memory : Fault::other, function,
       " failed: ", describe(driver(), result));
}

}  // namespace zerobind
