#include "device/cuda/cuda_device.hpp"

#include <bit>

#include "base/scope_exit.hpp"
#include "device/cuda/callers_graph.hpp"
#include "device/cuda/launch.hpp"
#include "device/cuda/pointers.hpp"
#include "environment/driver.hpp"
#include "environment/nvrtc.hpp"

namespace zerobind {
namespace {

CUevent event_of(const Mark& mark) { return static_cast<CUevent>(mark.event.get()); }

bool is_finished(CUresult result, const char* function) {
  if (result == CUDA_ERROR_NOT_READY) return false;
  check_cuda(result, function);
  return true;
}

CUmemoryPool create_pool(int gpu) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = gpu;
  CUmemoryPool pool = nullptr;
  ZB_CUDA(cuMemPoolCreate, &pool, &properties);
  cuuint64_t keep_until_trimmed = UINT64_MAX;
  ZB_CUDA(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_until_trimmed);
  // Or an allocation could make one stream wait for another's unrelated work.
  int no = 0;
  ZB_CUDA(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &no);
  return pool;
}

}  // namespace

CudaDevice::CudaDevice(DeviceId id) : Device(id) {
  int count = 0;
  ZB_CUDA(cuDeviceGetCount, &count);
  if (id.gpu >= count) fail(Fault::setup, "there is no device ", id, ": the driver shows ", count, " GPU(s)");
  ZB_CUDA(cuDeviceGet, &handle_, id.gpu);
  architecture_ = gpu_architecture(handle_);
  ZB_CUDA(cuDevicePrimaryCtxRetain, &context_, handle_);
  const DeviceScope scope(*this);
  // Now, because loading a module later could make a call wait for the whole GPU.
  kernels_ = std::make_unique<CopyKernels>(load_module(compile_cuda(CopyKernels::kSource, architecture_)));
  pool_ = create_pool(id.gpu);
  const auto create_stream = [&](CUstream_flags flags) {
    CUstream created = nullptr;
    ZB_CUDA(cuStreamCreate, &created, flags);
    return stream(created);
  };
  idle_stream_ = create_stream(CU_STREAM_NON_BLOCKING);
  side_stream_ = create_stream(CU_STREAM_NON_BLOCKING);
  legacy_follower_ = create_stream(CU_STREAM_DEFAULT);
}

std::string CudaDevice::name() const { return gpu_name(handle_); }

CUmodule CudaDevice::load_module(const std::string& machine_code) {
  CUmodule module = nullptr;
  ZB_CUDA(cuModuleLoadData, &module, machine_code.data());
  return module;
}

CUfunction CudaDevice::kernel(std::type_index key, const std::function<std::string()>& source) {
  std::unique_lock lock(functions_mutex_);
  if (const auto found = functions_.find(key); found != functions_.end()) return found->second;
  lock.unlock();
  CUfunction function = generated_kernels(std::array{source()})[0];
  lock.lock();
  return functions_[key] = function;
}

std::vector<CUfunction> CudaDevice::generated_kernels(std::span<const std::string> sources) {
  std::unique_lock lock(functions_mutex_);
  std::vector<std::string> missing;
  for (const std::string& source : sources) {
    if (!generated_.contains(source) && std::ranges::count(missing, source) == 0) missing.push_back(source);
  }
  // Other sessions go on meanwhile.
  lock.unlock();
  const auto compiled = compile_cuda(missing, architecture_);
  lock.lock();
  for (std::size_t i = 0; i < missing.size(); ++i) {
    if (!generated_.contains(missing[i]))
      generated_.emplace(missing[i], find_kernel(load_module(compiled[i]), "zerobind_kernel"));
  }
  std::vector<CUfunction> functions;
  functions.reserve(sources.size());
  for (const std::string& source : sources) functions.push_back(generated_.at(source));
  return functions;
}

Device::ThreadState CudaDevice::enter() {
  CUcontext previous = nullptr;
  ZB_CUDA(cuCtxGetCurrent, &previous);
  if (previous != context_) ZB_CUDA(cuCtxSetCurrent, context_);
  // In any other mode, polling an event or allocating here would break a capture in another thread.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  ZB_CUDA(cuThreadExchangeStreamCaptureMode, &mode);
  return {previous, mode};
}

void CudaDevice::leave(ThreadState previous) noexcept {
  ignoring_errors([&] {
    auto mode = static_cast<CUstreamCaptureMode>(previous.capture_mode);
    ZB_CUDA(cuThreadExchangeStreamCaptureMode, &mode);
    if (previous.context != context_) ZB_CUDA(cuCtxSetCurrent, static_cast<CUcontext>(previous.context));
  });
}

Stream CudaDevice::stream(void* handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return kLegacyStream;
  // Nothing outlives a capture, so there an address will do for an id.
  if (const std::uint64_t capture = capture_id(static_cast<CUstream>(handle)))
    return {handle, address_of(handle), capture};
  unsigned long long id = 0;
  CUcontext context = nullptr;
  CUgreenCtx green = nullptr;
  ZB_CUDA(cuStreamGetId, static_cast<CUstream>(handle), &id);
  ZB_CUDA(cuStreamGetCtx_v2, static_cast<CUstream>(handle), &context, &green);
  return {handle, id + kLegacyStream.id + 1, 0, context == context_ ? nullptr : context};
}

// Using the legacy stream would spoil a capture on a blocking stream, such as CuPy's, in any thread.
CUstream CudaDevice::usable(Stream stream) const {
  CUstreamCaptureStatus status{};
  const bool is_barred = stream.id == kLegacyStream.id &&
                         driver().cuStreamIsCapturing(nullptr, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  return cuda_stream(is_barred ? legacy_follower_ : stream);
}

// An event can be recorded only in its own context, which its owner may destroy, but awaited in any.
void CudaDevice::order_legacy_after(Stream foreign) {
  CUevent event = nullptr;
  const ScopeExit destroy([&] { driver().cuEventDestroy(event); });
  {
    ZB_CUDA(cuCtxSetCurrent, static_cast<CUcontext>(foreign.foreign_context));
    const ScopeExit come_back([&] { ZB_CUDA(cuCtxSetCurrent, context_); });
    ZB_CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    ZB_CUDA(cuEventRecord, event, cuda_stream(foreign));
  }
  ZB_CUDA(cuStreamWaitEvent, nullptr, event, 0);
}

std::shared_ptr<void> CudaDevice::take_event() {
  CUevent event = nullptr;
  {
    const std::scoped_lock lock(events_mutex_);
    if (!spare_events_.empty()) {
      event = spare_events_.back();
      spare_events_.pop_back();
    } else {
      // So that giving it back cannot fail.
      spare_events_.reserve(std::bit_ceil(++event_count_));
    }
  }
  if (event == nullptr) ZB_CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return {event, [this](CUevent spare) {
            const std::scoped_lock lock(events_mutex_);
            spare_events_.push_back(spare);
          }};
}

Mark CudaDevice::place_mark(Stream stream) {
  try {
    Mark placed{stream.id, take_event()};
    ZB_CUDA(cuEventRecord, event_of(placed), usable(stream));
    return placed;
  } catch (const std::bad_alloc&) {
    // Destructors place marks, and cannot fail.
    wait_for(stream);
    return {};
  }
}

Mark CudaDevice::mark(Stream stream) {
  if (stream.foreign_context == nullptr && stream.id != kLegacyStream.id) return place_mark(stream);
  if (stream.foreign_context != nullptr) order_legacy_after(stream);
  return {kLegacyStream.id, nullptr};
}

void CudaDevice::pin(Mark& mark) {
  if (mark.stream != 0 && !mark.event) mark = place_mark(kLegacyStream);
}

void CudaDevice::order_after(Stream stream, Mark& mark) {
  if (mark.stream == 0 || mark.stream == stream.id) return;
  pin(mark);
  if (mark.event) ZB_CUDA(cuStreamWaitEvent, cuda_stream(stream), event_of(mark), 0);
}

bool CudaDevice::has_passed(Mark& mark) {
  if (mark.stream == 0) return true;
  if (mark.event) return is_finished(driver().cuEventQuery(event_of(mark)), "cuEventQuery");
  if (is_finished(driver().cuStreamQuery(usable(kLegacyStream)), "cuStreamQuery")) return true;
  pin(mark);
  return false;
}

void CudaDevice::wait_for(Mark& mark) {
  pin(mark);
  if (mark.event) ZB_CUDA(cuEventSynchronize, event_of(mark));
}

void CudaDevice::wait_for(Stream stream) { ZB_CUDA(cuStreamSynchronize, cuda_stream(stream)); }

std::byte* CudaDevice::allocate(std::size_t bytes, Stream stream) {
  CUdeviceptr memory = 0;
  const CUresult result =
      driver().cuMemAllocFromPoolAsync(&memory, std::max<std::size_t>(bytes, 1), pool_, cuda_stream(stream));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    fail(Fault::out_of_memory, "out of memory on ", id(), ": ", bytes, " more bytes were needed");
  }
  check_cuda(result, "cuMemAllocFromPoolAsync");
  return pointer_to(memory);
}

void CudaDevice::free(std::byte* memory, Stream stream) {
  ZB_CUDA(cuMemFreeAsync, cuda_address(memory), usable(stream));
}

void CudaDevice::trim() {
  // The pool gives back only what the host has seen freed.
  wait_for(idle_stream_);
  ZB_CUDA(cuMemPoolTrimTo, pool_, 0);
}

Owner CudaDevice::allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  ZB_CUDA(cuMemHostAlloc, &memory, std::max<std::size_t>(bytes, 1), CU_MEMHOSTALLOC_PORTABLE);
  return {memory, [this](void* pinned) {
            ignoring_errors([&] {
              const DeviceScope scope(*this);
              ZB_CUDA(cuMemFreeHost, pinned);
            });
          }};
}

bool CudaDevice::owns(const void* memory) const { return ask_about_pointer(memory).pool == pool_; }

std::size_t CudaDevice::reserved_bytes() const {
  cuuint64_t bytes = 0;
  ZB_CUDA(cuMemPoolGetAttribute, pool_, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
  return bytes;
}

void CudaDevice::copy(const View& to, const View& from, Stream stream) {
  start(kernels_->strided(to.data, from.data, merge_axes(to, from), size_of(to.type)), stream);
}

void CudaDevice::copy(std::span<const Segment> segments, Stream stream) {
  while (!segments.empty()) {
    const std::size_t count = std::min<std::size_t>(segments.size(), BatchCopy::kCapacity);
    start(kernels_->batch(segments.first(count)), stream);
    segments = segments.subspan(count);
  }
}

void CudaDevice::transfer(Segment segment, Stream stream) {
  ZB_CUDA(cuMemcpyAsync, cuda_address(segment.to), cuda_address(segment.from), segment.bytes, cuda_stream(stream));
}

void CudaDevice::fill(std::byte* memory, std::size_t bytes, unsigned char value, Stream stream) {
  if (bytes > 0) ZB_CUDA(cuMemsetD8Async, cuda_address(memory), value, bytes, cuda_stream(stream));
}

}  // namespace zerobind
