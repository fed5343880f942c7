#include "environment/driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <atomic>

#include "environment/finding.hpp"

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
    throw SetupFault("libcuda.so.1, the NVIDIA driver, was not found.",
                     text(kDriverFix, " Start a container with `docker run --gpus all`."));
  }
  const Driver loaded(library);
  if (const CUresult result = loaded.cuInit(0); result != CUDA_SUCCESS) {
    throw SetupFault(text("The NVIDIA driver (libcuda.so.1) did not start: ", describe(loaded, result), "."),
                     "See that `nvidia-smi` lists a GPU, and `unset CUDA_VISIBLE_DEVICES`. In a forked process, use "
                     "the 'spawn' start method.");
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  started = true;
  return loaded;
}

}  // namespace

void* Driver::symbol(const char* name) const {
  return find_symbol(library_, name, "The NVIDIA driver (libcuda.so.1)", kDriverFix);
}

const Driver& driver() {
  static const Driver loaded = load();
  if (forked.load(std::memory_order_relaxed)) {
    fail(Fault::setup, "CUDA cannot be used in a process forked after it started. Use the 'spawn' start method.");
  }
  return loaded;
}

bool driver_has_started() { return started && !forked; }

int gpu_architecture(CUdevice gpu) {
  int major = 0;
  int minor = 0;
  ZB_CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu);
  ZB_CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu);
  return major * 10 + minor;
}

std::string gpu_name(CUdevice gpu) {
  std::array<char, 256> name{};
  ZB_CUDA(cuDeviceGetName, name.data(), name.size(), gpu);
  return name.data();
}

void fail_cuda(CUresult result, const char* function) {
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Fault::out_of_memory : Fault::other, function,
       " failed: ", describe(driver(), result));
}

}  // namespace zerobind
