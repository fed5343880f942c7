#include "dlpack.hpp"

#include <algorithm>

namespace zerobind::python {
namespace {

template <class Managed>
constexpr bool kVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <class Managed>
constexpr const char* kFreshName = kVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* kUsedName = kVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

template <class Managed>
Managed* contents(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kFreshName<Managed>) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFreshName<Managed>));
}

template <class Managed>
void destroy(Managed* managed) {
  if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
}

// A deleter says only that the consumer's host code is done. Its kernels may still be queued on its stream.
template <class Managed>
struct Export {
  Export(TensorHandle shared, void* consumer, zb_owner owner)
      : tensor(std::move(shared)), stream(consumer), stream_owner(owner) {
    managed.dl_tensor = *zb_tensor_array(tensor.get());
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  }
  ~Export() {
    zb_tensor_end_use(tensor.get(), stream);
    stream_owner.release(stream_owner.context);
  }
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;

  Managed managed{};
  TensorHandle tensor;
  void* stream;
  zb_owner stream_owner;
};

template <class Managed>
nb::object make_capsule(const Tensor& tensor, std::intptr_t stream, bool copied) {
  constexpr std::intptr_t kPerThread = 2;
  void* consumer = reinterpret_cast<void*>(stream);  // NOLINT(performance-no-int-to-ptr)
  check(zb_tensor_begin_use(tensor.get(), consumer));
  zb_tensor* shared = nullptr;
  check(zb_tensor_view(tensor.get(), nullptr, &shared));
  // The deleter may run in another thread. The legacy stream waits for every thread's default stream.
  auto held = std::make_unique<Export<Managed>>(TensorHandle(shared), stream == kPerThread ? nullptr : consumer,
                                                own(package_member("_frameworks", "stream_owner")(stream)));
  if constexpr (kVersioned<Managed>) {
    held->managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    held->managed.flags = (zb_tensor_is_read_only(shared) != 0 ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                          (copied ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  }
  nb::object capsule = take(
      PyCapsule_New(&held->managed, kFreshName<Managed>, [](PyObject* self) { destroy(contents<Managed>(self)); }));
  std::ignore = held.release();
  return capsule;
}

template <class Managed>
Tensor consume(nb::handle capsule, Managed* managed, bool read_only) {
  PyCapsule_SetName(capsule.ptr(), kUsedName<Managed>);
  // Through a Python object, so that the deleter runs with the GIL and never during shutdown.
  const nb::capsule keeper(managed, [](void* kept) noexcept { destroy(static_cast<Managed*>(kept)); });
  if constexpr (kVersioned<Managed>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) raise(ZB_INPUT_ERROR, "its DLPack version is not 1.x");
    read_only = read_only || (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  }
  const auto legacy_stream = is_on_gpu(managed->dl_tensor.device) ? std::optional<void*>(nullptr) : std::nullopt;
  return Tensor::wrap(managed->dl_tensor, own(keeper), read_only, legacy_stream);
}

}  // namespace

nb::object export_capsule(const Tensor& tensor, nb::handle stream, nb::handle max_version, nb::handle dl_device,
                          nb::handle copy) {
  const DLDevice source = tensor.array().device;
  DLDevice target = source;
  if (!dl_device.is_none()) {
    target = {static_cast<DLDeviceType>(nb::cast<int>(nb::int_(dl_device[0]))), nb::cast<int>(dl_device[1])};
  }
  const bool moves = target.device_type != source.device_type || target.device_id != source.device_id;
  if (moves && target.device_type != kDLCPU)
    throw nb::buffer_error("a tensor can be exported only in place or to the CPU");
  // torch aborts the process when it is given a negative stride.
  const bool must_copy = moves || std::ranges::any_of(tensor.strides(), [](std::int64_t step) { return step < 0; });
  if (must_copy && copy.is(Py_False)) throw nb::buffer_error("this export needs a copy");
  std::optional<Tensor> copied;
  if (must_copy || copy.is(Py_True)) copied = tensor.copy_to(target);
  const std::intptr_t consumer = stream.is_none() ? 0 : std::max<std::intptr_t>(nb::cast<std::intptr_t>(stream), 0);
  const auto make = max_version.is_none() || nb::cast<int>(max_version[0]) < 1 ? make_capsule<DLManagedTensor>
                                                                               : make_capsule<DLManagedTensorVersioned>;
  return make(copied ? *copied : tensor, consumer, copied.has_value());
}

Tensor import_capsule(nb::handle capsule, bool read_only) {
  if (auto* managed = contents<DLManagedTensorVersioned>(capsule.ptr())) return consume(capsule, managed, read_only);
  if (auto* managed = contents<DLManagedTensor>(capsule.ptr())) return consume(capsule, managed, read_only);
  raise(ZB_INPUT_ERROR, "its __dlpack__ did not return an unused DLPack capsule");
}

}  // namespace zerobind::python
