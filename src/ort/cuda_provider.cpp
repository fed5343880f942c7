#include "ort/cuda_provider.hpp"

#include <onnxruntime_session_options_config_keys.h>

#include <utility>

#include "base/scope_exit.hpp"
#include "environment/cublas.hpp"
#include "ort/options.hpp"

namespace zerobind::ort {
namespace {

constexpr const char* kFindHandles = "FindHandles";

// The sizes that cuBLAS takes for itself outside a capture, so that it chooses the same kernels.
std::size_t cublas_workspace_bytes(int architecture) { return std::size_t{architecture >= 90 ? 32U : 4U} << 20U; }

}  // namespace

CudaProvider::Allocator::Allocator(CudaProvider& owner, Ort::MemoryInfo memory, Allocate allocate_with,
                                   Release release_with)
    : OrtAllocator{}, provider(owner), info(std::move(memory)), allocate(allocate_with), release(release_with) {
  version = ORT_API_VERSION;
  Info = [](const OrtAllocator* base) -> const OrtMemoryInfo* { return static_cast<const Allocator*>(base)->info; };
  Alloc = [](OrtAllocator* base, std::size_t bytes) -> void* {
    auto& self = *static_cast<Allocator*>(base);
    try {
      return bytes == 0 ? nullptr : (self.provider.memory_.*self.allocate)(bytes);
    } catch (...) {
      const std::scoped_lock lock(self.provider.failure_mutex_);
      self.provider.allocation_failure_ = std::current_exception();
      throw;
    }
  };
  Free = [](OrtAllocator* base, void* block) {
    auto& self = *static_cast<Allocator*>(base);
    ignoring_errors([&] { (self.provider.memory_.*self.release)(block); });
  };
}

CudaProvider::CudaProvider(CudaDevice& device, TransferCounts& counts, bool will_record)
    : device_(device),
      stream_(device),
      will_record_(will_record && stream_.can_capture()),
      memory_(device, stream(), counts),
      gpu_allocator_(*this, {"Cuda", OrtDeviceAllocator, device.id().gpu, OrtMemTypeDefault}, &GpuMemory::allocate,
                     &GpuMemory::free),
      pinned_allocator_(*this, {"CudaPinned", OrtDeviceAllocator, device.id().gpu, OrtMemTypeCPUOutput},
                        &GpuMemory::allocate_pinned, &GpuMemory::free_pinned) {
  add_own_operators();
}

void CudaProvider::add_own_operators() {
  // ORT's own would record the address of host memory that it is about to reuse.
  operators_.add({"", "MemcpyFromHost", {{std::nullopt, true}}, {{}}, [](OperatorCall& call) {
                    const auto from = call.input_bytes(0);
                    call.upload({call.output_like_input(0, 0), from.data(), from.size()});
                  }});
  // An operator is the only way to reach ORT's cuBLAS handle.
  operators_.add({kOwnDomain, kFindHandles, {}, {{ElementType::uint8}}, [this](OperatorCall& call) {
                    cublas_handle_ = call.cublas_handle();
                  }});
}

void CudaProvider::configure(Ort::SessionOptions& options, const model::Pairs& provider_options) {
  options.AppendExecutionProvider_CUDA_V2(*make_provider_options(provider_options, device_.id().gpu, stream().handle));
  options.AddConfigEntry(kOrtSessionOptionsConfigUseEnvAllocators, "1");
  // Its cache mistakes one set of shapes for another, and changes the allocations from one run to the next.
  options.DisableMemPattern();
  operators_.offer_to(options);
}

void CudaProvider::add_nodes(Ort::Graph& graph) const {
  if (!will_record_) return;
  Ort::Node node(kFindHandles, kOwnDomain, "zerobind.find_handles", {}, {"zerobind.handles"});
  graph.AddNode(node);
}

void CudaProvider::with_allocators(const std::function<void()>& create) {
  static std::mutex environment_mutex;
  const std::scoped_lock lock(environment_mutex);
  Ort::Env& env = runtime().env;
  env.RegisterAllocator(&gpu_allocator_);
  const ScopeExit unregister_gpu([&] { env.UnregisterAllocator(gpu_allocator_.info); });
  env.RegisterAllocator(&pinned_allocator_);
  const ScopeExit unregister_pinned([&] { env.UnregisterAllocator(pinned_allocator_.info); });
  create();
}

bool CudaProvider::needs_waiting_run() {
  constexpr std::size_t kMaxStagedBytes = std::size_t{1} << 20U;
  const auto staged = staged_bytes_.find(std::this_thread::get_id());
  return staged != staged_bytes_.end() && staged->second > kMaxStagedBytes;
}

void CudaProvider::after_run(bool waited) {
  const std::size_t staged = memory_.take_pinned_bytes();
  if (waited) {
    staged_bytes_.erase(std::this_thread::get_id());
  } else if (staged > 0) {
    staged_bytes_[std::this_thread::get_id()] += staged;
  }
}

void CudaProvider::rethrow_allocation_failure() {
  const std::scoped_lock lock(failure_mutex_);
  if (allocation_failure_) std::rethrow_exception(std::exchange(allocation_failure_, nullptr));
}

Program CudaProvider::capture(Scratch& scratch, const std::function<void()>& work) {
  // Without a workspace, cuBLAS adds allocation nodes to the graph.
  const std::size_t workspace_bytes = cublas_workspace_bytes(device_.architecture());
  std::byte* workspace = scratch.allocate(workspace_bytes);
  GpuMemory::Capture capture{scratch, {}};
  memory_.set_capture(&capture);
  const ScopeExit restore([&] {
    memory_.set_capture(nullptr);
    scratch.free(workspace);
    // Setting the stream gives cuBLAS its own workspace back.
    if (cublas_handle_ != nullptr) ZB_CUBLAS(cublasSetStream_v2, cublas_handle_, stream().handle);
  });
  if (cublas_handle_ != nullptr) ZB_CUBLAS(cublasSetWorkspace_v2, cublas_handle_, workspace, workspace_bytes);
  const Graph graph = stream_.capture(work);
  return read_graph(device_, graph.get(), capture.staging);
}

}  // namespace zerobind::ort
