#include <map>

#include "framework.hpp"

namespace zerobind::python {
namespace {

class Torch final : public Framework {
 public:
  Torch(nb::handle torch, const DLPackExchangeAPI& exchange)
      : exchange_(exchange), torch_(torch), empty_(forever(torch.attr("empty_strided"))) {}

  void check_writable(const Array& array) const override {
    if (array.read_only || array.object.attr("requires_grad").is(Py_True)) {
      raise(ZB_INPUT_ERROR, "expected a plain buffer, got one that requires grad or is lazily negated or conjugated");
    }
  }

  std::optional<void*> stream(int gpu, const Array* /*array*/) const override {
    void* current = nullptr;
    if (exchange_.current_work_stream(kDLCUDA, gpu, &current) != 0) throw nb::python_error();
    return current;
  }

  // The exchange table's allocator would hand the memory back wrapped as foreign, and torch's record_stream and
  // resize_ do not work on that.
  nb::object allocate(DLDevice device, DLDataType type, std::span<const std::int64_t> shape, void*& data) override {
    const nb::tuple size = to_tuple(shape);
    const nb::tuple strides = to_tuple(std::span(dense_strides(shape, 1).data(), shape.size()));
    const std::array arguments{size.ptr(), strides.ptr(), types_[type].ptr(), device_object(device).ptr()};
    if (is_on_gpu(device) && !empty_on_current_gpu_.is_none()) {
      nb::object tensor = take(PyObject_Vectorcall(empty_on_current_gpu_.ptr(), arguments.data(), 3, nullptr));
      const DLTensor view = view_of(tensor);
      data = view.data;
      if (view.device.device_id == device.device_id) return tensor;
    }
    nb::object tensor = take(PyObject_Vectorcall(empty_.ptr(), arguments.data(), 2, keywords_.ptr()));
    data = view_of(tensor).data;
    return tensor;
  }

  bool adopts_host_tensors() const override { return true; }
  nb::object adopt(nb::object tensor) const override { return torch_.attr("from_dlpack")(tensor); }

 private:
  DLTensor view_of(nb::handle tensor) const {
    DLTensor view{};
    if (exchange_.dltensor_from_py_object_no_sync(tensor.ptr(), &view) != 0) throw nb::python_error();
    view.data = static_cast<char*>(view.data) + view.byte_offset;
    view.byte_offset = 0;
    return view;
  }

  void fill(Array& array) override {
    array.describe(view_of(array.object));
    // DLPack drops these two flags, and would give the values before negation.
    const auto says = [&](nb::handle method) {
      return take(PyObject_CallMethodNoArgs(array.object.ptr(), method.ptr())).is(Py_True);
    };
    if (!says(is_neg_) && !(array.view.dtype.code == kDLComplex && says(is_conj_))) return;
    array.object = array.object.attr("resolve_conj")().attr("resolve_neg")();
    array.read_only = true;
    array.describe(view_of(array.object));
  }

  nb::handle device_object(DLDevice device) {
    nb::handle& object = devices_[is_on_gpu(device) ? device.device_id : -1];
    if (!object.is_valid()) object = forever(torch_.attr("device")(device_name(device).c_str()));
    return object;
  }

  const DLPackExchangeAPI& exchange_;
  nb::handle torch_;
  nb::handle empty_;
  nb::handle empty_on_current_gpu_ = forever(package_member("_frameworks", "torch_fast_allocator")());
  nb::handle is_neg_ = intern("is_neg");
  nb::handle is_conj_ = intern("is_conj");
  nb::handle keywords_ = forever(nb::make_tuple(intern("dtype"), intern("device")));
  TypeTable types_{"torch_type"};
  std::map<int, nb::handle> devices_;
};

}  // namespace

Framework* make_torch() {
  const nb::handle torch = forever(nb::module_::import_("torch"));
  const nb::object capsule = nb::getattr(torch.attr("Tensor"), "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* header =
      static_cast<DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (header != nullptr && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
  const auto* exchange = reinterpret_cast<const DLPackExchangeAPI*>(header);
  if (exchange == nullptr || exchange->dltensor_from_py_object_no_sync == nullptr) return nullptr;
  return new Torch(torch, *exchange);
}

}  // namespace zerobind::python
