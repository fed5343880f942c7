#include "capi/boundary.hpp"
#include "device/operation.hpp"

using namespace zerobind;
using namespace zerobind::capi;

namespace {

template <class Body>
zb_status with_storage(const zb_tensor* handle, Body&& body) {
  return guarded([&] {
    Storage& storage = *required(handle, "tensor").tensor.storage;
    const DeviceScope scope(storage.device());
    body(storage);
  });
}

Stream outside_capture(Device& device, void* handle) {
  const Stream stream = device.stream(handle);
  refuse_capture(stream, "it shares a tensor with work that zerobind cannot follow");
  return stream;
}

}  // namespace

void zb_tensor::set(Tensor held) noexcept {
  tensor = std::move(held);
  View& view = tensor.view;
  array = {view.data,
           view.device.dlpack(),
           static_cast<std::int32_t>(view.shape.size()),
           traits(view.type).dlpack,
           view.shape.data(),
           view.strides.data(),
           0};
}

zb_status zb_tensor_wrap(const zb_memory* memory, zb_tensor** tensor) {
  return guarded([&] {
    const zb_memory given = read_sized(memory, "memory");
    Owner owner = adopt(given.owner);
    zb_tensor*& result = required(tensor, "tensor");
    const View view = View::from_dlpack(required(given.array, "memory.array"));
    const auto home = (given.flags & ZB_MEMORY_HAS_STREAM) != 0 ? std::optional(given.stream) : std::nullopt;
    result = new zb_tensor({view, std::make_shared<Storage>(Device::get(view.device), std::move(owner), home),
                            (given.flags & ZB_MEMORY_READ_ONLY) != 0, true});
  });
}

zb_status zb_tensor_empty(DLDevice device, DLDataType type, const int64_t* shape, int32_t rank, void* stream,
                          zb_tensor** tensor) {
  return guarded_making_room([&] {
    zb_tensor*& result = required(tensor, "tensor");
    if (rank < 0) fail(Fault::input, "rank ", rank, " is negative");
    const Dims sizes(items(shape, static_cast<std::size_t>(rank), "shape"));
    if (device.device_type == kDLCUDAHost) {
      const DeviceId gpu = device_from_dlpack({kDLCUDA, device.device_id});
      result = new zb_tensor(Tensor::empty_pinned(gpu, element_type_from_dlpack(type), sizes));
      return;
    }
    TransferCounts uncounted;
    Operation operation(Device::get(device_from_dlpack(device)), stream, uncounted);
    result = new zb_tensor(operation.create(operation.device().id(), element_type_from_dlpack(type), sizes));
  });
}

zb_status zb_tensor_view(const zb_tensor* tensor, const DLTensor* part, zb_tensor** view) {
  return guarded([&] {
    zb_tensor*& result = required(view, "view");
    Tensor narrowed = required(tensor, "tensor").tensor;
    if (part != nullptr) narrowed.view = View::from_dlpack(*part);
    const View& whole = tensor->tensor.view;
    if (narrowed.view.device != whole.device ||
        (narrowed.view.bytes() > 0 && !whole.range().contains(narrowed.view.range()))) {
      fail(Fault::input, "the part does not lie within the tensor");
    }
    result = new zb_tensor(std::move(narrowed));
  });
}

void zb_tensor_release(zb_tensor* tensor) { delete tensor; }

const DLTensor* zb_tensor_array(const zb_tensor* tensor) { return tensor != nullptr ? &tensor->array : nullptr; }

int zb_tensor_is_read_only(const zb_tensor* tensor) { return tensor != nullptr && tensor->tensor.read_only ? 1 : 0; }

zb_status zb_tensor_copy(zb_tensor* to, const zb_tensor* from, void* stream) {
  return guarded_making_room([&] { copy_tensor(required(to, "to").tensor, required(from, "from").tensor, stream); });
}

zb_status zb_tensor_begin_use(zb_tensor* tensor, void* stream) {
  return with_storage(tensor, [&](Storage& storage) {
    tensor->tensor.check();
    Device& device = storage.device();
    const Stream user = outside_capture(device, stream);
    if (const auto home = storage.home()) device.order_after(user, outside_capture(device, *home));
    storage.before_write(user);
  });
}

zb_status zb_tensor_end_use(zb_tensor* tensor, void* stream) {
  return with_storage(tensor, [&](Storage& storage) {
    // Earlier writes stay ordered too, because this stream has waited for them.
    storage.after_write(storage.device().mark(outside_capture(storage.device(), stream)));
  });
}

zb_status zb_tensor_is_read(const zb_tensor* tensor, int* is_read) {
  return with_storage(tensor, [&](Storage& storage) { required(is_read, "is_read") = storage.is_idle() ? 1 : 0; });
}

zb_status zb_tensor_wait_until_read(const zb_tensor* tensor) {
  return with_storage(tensor, [](Storage& storage) { storage.wait_until_idle(); });
}
