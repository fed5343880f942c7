#include "faults.hpp"

#include <cstdlib>
#include <new>

#include "device/cuda/pointers.hpp"
#include "environment/driver.hpp"
#include "fixture.hpp"
#include "session/session.hpp"

// The linker sends this program's own calls of operator new here, and leaves those of ORT and libstdc++ alone.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void* __real__Znwm(std::size_t bytes);
extern "C" void* __wrap__Znwm(std::size_t bytes);
// NOLINTEND(bugprone-reserved-identifier)

namespace zerobind {
namespace {

thread_local struct {
  bool is_on = false;
  bool lasting = false;
  long spared = 0;
} plan;

bool strikes() {
  if (!plan.is_on) return false;
  --plan.spared;
  return plan.lasting ? plan.spared < 0 : plan.spared == -1;
}

template <auto kFunction, class... Arguments>
void make_fallible(CUresult (*original)(Arguments...)) {
  static const auto real = original;
  const_cast<Driver&>(driver()).*
      kFunction = [](Arguments... arguments) { return strikes() ? CUDA_ERROR_OUT_OF_MEMORY : real(arguments...); };
}

template <auto... kFunctions>
void make_all_fallible() {
  (make_fallible<kFunctions>(driver().*kFunctions), ...);
}

}  // namespace

Faults::Faults(long spared, bool lasting) {
  if (has_gpu())
    make_all_fallible<&Driver::cuMemAllocFromPoolAsync, &Driver::cuMemHostAlloc, &Driver::cuGraphInstantiate>();
  plan = {true, lasting, spared};
}

Faults::~Faults() { plan.is_on = false; }

bool Faults::struck() { return plan.spared < 0; }

unsigned long long gpu_bytes_in_use() {
  if (!has_gpu()) return 0;
  const zb::Tensor probe = tensor_of({0});
  const DeviceScope scope(Device::get({0}));
  ZB_CUDA(cuCtxSynchronize);
  free_idle_memory();
  cuuint64_t bytes = 0;
  ZB_CUDA(cuMemPoolGetAttribute, ask_about_pointer(probe.data()).pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &bytes);
  return bytes;
}

}  // namespace zerobind

void* __wrap__Znwm(std::size_t bytes) {  // NOLINT(bugprone-reserved-identifier)
  if (zerobind::strikes()) throw std::bad_alloc();
  return __real__Znwm(bytes);
}
