#pragma once

#include <exception>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "device/cuda/capture_stream.hpp"
#include "device/operation.hpp"
#include "model/interface.hpp"
#include "ort/api.hpp"
#include "ort/gpu_memory.hpp"
#include "ort/operator_registry.hpp"

namespace zerobind::ort {

// What an ORT session on a GPU needs round it: its stream, its memory and our operators. It must outlive the
// session, and only one thread may use it at a time.
class CudaProvider {
 public:
  CudaProvider(CudaDevice& device, TransferCounts& counts, bool will_record);

  void configure(Ort::SessionOptions& options, const model::Pairs& provider_options);
  void add_operator(Operator definition) { operators_.add(std::move(definition)); }
  // The nodes that a model needs, on top of its own, to be recorded.
  void add_nodes(Ort::Graph& graph) const;
  // A session that `create` makes keeps our allocators.
  void with_allocators(const std::function<void()>& create);

  Stream stream() const { return stream_.stream(); }
  bool can_capture() const { return will_record_; }
  GpuMemory& memory() { return memory_; }
  const OrtMemoryInfo* memory_info() const { return gpu_allocator_.info; }

  // ORT frees what a thread has staged in pinned memory only after a run of that thread that waits for the GPU.
  bool needs_waiting_run();
  void after_run(bool waited);
  // ORT turns our allocators' exceptions into text. This throws the original, if there was one.
  void rethrow_allocation_failure();

  // `work` must follow an ordinary run in this thread.
  Program capture(Scratch& scratch, const std::function<void()>& work);

 private:
  struct Allocator : OrtAllocator {
    using Allocate = std::byte* (GpuMemory::*)(std::size_t);
    using Release = void (GpuMemory::*)(void*);
    Allocator(CudaProvider& owner, Ort::MemoryInfo memory, Allocate allocate_with, Release release_with);

    CudaProvider& provider;
    Ort::MemoryInfo info;
    Allocate allocate;
    Release release;
  };

  void add_own_operators();

  CudaDevice& device_;
  CaptureStream stream_;
  bool will_record_;
  GpuMemory memory_;
  Allocator gpu_allocator_;
  Allocator pinned_allocator_;
  OperatorRegistry operators_{memory_};
  std::mutex failure_mutex_;
  std::exception_ptr allocation_failure_;
  std::unordered_map<std::thread::id, std::size_t> staged_bytes_;
  void* cublas_handle_ = nullptr;
};

}  // namespace zerobind::ort
