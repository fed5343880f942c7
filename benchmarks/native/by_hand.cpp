// The peers: by_hand waiting|queued linear|large|lstm MODEL, or by_hand pinned|pageable download.
// zerobind's core is linked only to find ONNX Runtime and the driver.
#include <array>

#include "device/cuda/cuda_device.hpp"
#include "device/cuda/launch.hpp"
#include "environment/driver.hpp"
#include "ort/api.hpp"
#include "ort/setup.hpp"
#include "serve.hpp"

using namespace zerobind;

namespace {

void download(CudaDevice& gpu, bool is_pinned) {
  constexpr std::size_t kBytes = kDownloadFloats * sizeof(float);
  const std::byte* from = gpu.allocate_now(kBytes);
  const Owner pinned = gpu.allocate_pinned(is_pinned ? kBytes : 0);
  const auto call = [&] {
    const auto fresh = is_pinned ? nullptr : std::make_unique_for_overwrite<float[]>(kDownloadFloats);
    ZB_CUDA(cuMemcpyAsync, cuda_address(is_pinned ? pinned.get() : fresh.get()), cuda_address(from), kBytes, nullptr);
    gpu.wait_for(kLegacyStream);
  };
  serve({call, [] {}, {}});
}

// Every binding is made beforehand, so a call is RunWithBinding alone.
void bind_and_run(CudaDevice& gpu, bool waits, std::string_view work, const char* model) {
  const Stream stream = gpu.side_stream();
  Ort::CUDAProviderOptions provider;
  provider.UpdateWithValue("user_compute_stream", stream.handle);
  Ort::SessionOptions options;
  options.AppendExecutionProvider_CUDA_V2(*provider);
  Ort::Session session(ort::runtime().env, model, options);
  Ort::RunOptions run;
  if (!waits) run.AddConfigEntry("disable_synchronize_execution_providers", "1");

  const Ort::MemoryInfo memory("Cuda", OrtDeviceAllocator, 0, OrtMemTypeDefault);
  const auto make = [&](const std::vector<float>& values, const std::vector<int64_t>& shape) {
    const auto bytes = std::as_bytes(std::span(values));
    std::byte* data = gpu.allocate_now(bytes.size());
    gpu.upload({data, bytes.data(), bytes.size()}, stream);
    return Ort::Value::CreateTensor(memory, reinterpret_cast<float*>(data), values.size(), shape.data(), shape.size());
  };
  const auto [x_shape, y_shape] = shapes_for(work);
  std::vector<float> result = input_values(y_shape, 0);
  const Ort::Value y = make(result, y_shape);
  std::array bindings{Ort::IoBinding(session), Ort::IoBinding(session)};
  for (int number = 0; number < 2; ++number) {
    Ort::IoBinding& binding = bindings.at(static_cast<std::size_t>(number));
    binding.BindInput("x", make(input_values(x_shape, number), x_shape));
    binding.BindOutput("y", y);
    for (const std::string& name : work == "lstm" ? std::vector<std::string>{"h", "c"} : std::vector<std::string>{}) {
      const Ort::Value state = make(std::vector<float>(512), {2, 1, 256});
      binding.BindInput(name.c_str(), state);
      bindings.at(static_cast<std::size_t>(1 - number)).BindOutput((name + 'n').c_str(), state);
    }
  }
  std::size_t turn = 0;
  Workload workload{[&] { session.Run(run, bindings[turn++ % 2]); }, [&] { gpu.wait_for(stream); }, {}};
  for (int i = 0; i < kCheckedCalls; ++i) workload.call();
  const auto target = std::as_writable_bytes(std::span(result));
  gpu.transfer({target.data(), static_cast<const std::byte*>(y.GetTensorRawData()), target.size()}, stream);
  workload.drain();
  workload.result = std::move(result);
  serve(workload);
  // After queued runs, ORT's teardown aborts.
  std::_Exit(0);
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::string_view way = argv[1];
  const std::string_view work = argv[2];
  ort::prepare_gpu({0});
  auto& gpu = static_cast<CudaDevice&>(Device::get({0}));
  const DeviceScope scope(gpu);
  work == "download" ? download(gpu, way == "pinned") : bind_and_run(gpu, way == "waiting", work, argv[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
