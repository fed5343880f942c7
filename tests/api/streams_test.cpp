// Raw pointers and streams, as a C program that uses CUDA's driver has them.
#include <bit>
#include <chrono>
#include <thread>

#include "device/device.hpp"
#include "environment/driver.hpp"
#include "fixture.hpp"

namespace zerobind {
namespace {

struct MoreOfTheDriver {
  static void* symbol(const char* name) { return find_symbol(open_library("libcuda.so.1"), name, "the driver", ""); }

  ZB_IMPORT(cuCtxCreate);
  ZB_IMPORT(cuCtxDestroy);
  ZB_IMPORT(cuLaunchHostFunc);
  ZB_IMPORT(cuMemAlloc);
  ZB_IMPORT(cuMemFree);
  ZB_IMPORT(cuMemsetD32Async);
};

// A non-blocking stream and an array, in the current context.
class Producer {
 public:
  static constexpr int64_t kSize = 4096;

  Producer() {
    ZB_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    check_cuda(cuda_.cuMemAlloc(&memory_, kSize * sizeof(float)), "cuMemAlloc");
  }
  ~Producer() {
    cuda_.cuMemFree(memory_);
    ignoring_errors([&] { ZB_CUDA(cuStreamDestroy, stream); });
  }

  void* data() const { return pointer_to(memory_); }

  void fill(float value, bool late) const {
    const auto nap = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
    if (late) check_cuda(cuda_.cuLaunchHostFunc(stream, nap, nullptr), "cuLaunchHostFunc");
    check_cuda(cuda_.cuMemsetD32Async(memory_, std::bit_cast<unsigned>(value), kSize, stream), "cuMemsetD32Async");
  }

  CUstream stream = nullptr;

 private:
  MoreOfTheDriver cuda_;
  CUdeviceptr memory_ = 0;
};

// How many calls see the value that the producer writes just before, and not the one just after.
int count_ordered_calls(zb::Session& session, const Producer& producer, void* stream, int calls) {
  int64_t size = Producer::kSize;
  const DLTensor x{producer.data(), {kDLCUDA, 0}, 1, kFloat, &size, nullptr, 0};
  const zb_input input{0, nullptr, &x};
  int right = 0;
  for (int number = 0; number < calls; ++number) {
    producer.fill(static_cast<float>(number), true);
    zb_output output{};
    const zb_call call{sizeof call, &input, 1, &output, 1, 0, stream, nullptr, 0, {}, nullptr, nullptr};
    zb::check(zb_session_run(session.handle(), &call));
    producer.fill(-5, false);
    if (values_of(zb::Tensor(output.result)) == Floats(Producer::kSize, static_cast<float>(number + 1))) ++right;
  }
  ZB_CUDA(cuStreamSynchronize, producer.stream);
  return right;
}

TEST_F(OnGpu, ARawPointerIsOrderedOnItsNonBlockingStream) {
  zb::Session session = open_model("add_one");
  const DeviceScope scope(Device::get({0}));
  const Producer producer;
  EXPECT_EQ(count_ordered_calls(session, producer, producer.stream, 200), 200);
  // On a stream that is not ordered with the producer, the same calls race.
  EXPECT_LT(count_ordered_calls(session, producer, nullptr, 20), 20);
}

TEST_F(OnGpu, MemoryAndStreamsOfAnotherContextWork) {
  zb::Session session = open_model("add_one");
  const MoreOfTheDriver cuda;
  CUcontext own = nullptr;
  CUcontext current = nullptr;
  check_cuda(cuda.cuCtxCreate(&own, nullptr, 0, 0), "cuCtxCreate");
  {
    const Producer producer;
    EXPECT_EQ(count_ordered_calls(session, producer, producer.stream, 20), 20);
    ZB_CUDA(cuCtxGetCurrent, &current);
    EXPECT_EQ(current, own);
  }
  cuda.cuCtxDestroy(own);
  EXPECT_EQ(values_of(session.run({{"x", tensor_of({1})}})[0]), Floats{2});
}

}  // namespace
}  // namespace zerobind
