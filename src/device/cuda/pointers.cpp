#include "device/cuda/pointers.hpp"

#include "device/cuda/launch.hpp"
#include "environment/driver.hpp"

namespace zerobind {

PointerFacts ask_about_pointer(const void* pointer) {
  unsigned type = 0;
  unsigned managed = 0;
  int gpu = 0;
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
  CUmemoryPool pool = nullptr;
  std::array questions{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                       CU_POINTER_ATTRIBUTE_RANGE_SIZE,     CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
  std::array<void*, questions.size()> answers{&type, &managed, &gpu, &start, &bytes, static_cast<void*>(&pool)};
  ZB_CUDA(cuPointerGetAttributes, questions.size(), questions.data(), answers.data(), cuda_address(pointer));
  return {type == CU_MEMORYTYPE_DEVICE ? DeviceId{gpu} : kHost, managed != 0, {start, start + bytes}, pool};
}

}  // namespace zerobind
