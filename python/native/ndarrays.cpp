// NumPy and CuPy, which share element types and count strides in bytes.
#include <nanobind/ndarray.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "framework.hpp"
#include "tensor.hpp"

namespace zerobind::python {
namespace {

nb::object get(nb::handle object, nb::handle name) { return take(PyObject_GetAttr(object.ptr(), name.ptr())); }

struct Layout {
  void* data = nullptr;
  DLDevice device{kDLCPU, 0};
  int rank = 0;
  // Enough for any array of either library.
  std::array<std::int64_t, 64> shape;
  std::array<std::int64_t, 64> byte_strides;
};

class Ndarrays : public Framework {
 protected:
  explicit Ndarrays(const char* library) : library_(forever(nb::module_::import_(library))) {}

  nb::handle library() const { return library_; }
  nb::handle ndarray() const { return ndarray_; }
  nb::handle type_object(DLDataType type) const { return type_objects_[type]; }

 private:
  virtual void read_layout(Array& array, Layout& layout) const = 0;

  // Nothing for a type in the other byte order.
  std::optional<DLDataType> element_type(nb::handle array) {
    const nb::object dtype = get(array, dtype_);
    if (PyObject* known = PyDict_GetItem(types_.ptr(), dtype.ptr())) {
      return std::bit_cast<DLDataType>(nb::cast<std::uint32_t>(nb::handle(known)));
    }
    if (!dtype.attr("isnative").is(Py_True)) return std::nullopt;
    DLDataType type{};
    check(zb_type_from_name(nb::str(dtype.attr("name")).c_str(), &type));
    types_[dtype] = std::bit_cast<std::uint32_t>(type);
    return type;
  }

  bool try_to_describe(Array& array) {
    const auto type = element_type(array.object);
    if (!type) return false;
    Layout layout;
    read_layout(array, layout);
    const std::int64_t element = type->bits / 8;
    for (std::int64_t& stride : std::span(layout.byte_strides.data(), static_cast<std::size_t>(layout.rank))) {
      if (stride % element != 0) return false;
      stride /= element;
    }
    array.describe(
        {layout.data, layout.device, layout.rank, *type, layout.shape.data(), layout.byte_strides.data(), 0});
    return true;
  }

  void fill(Array& array) override {
    if (nb::isinstance(array.object, ndarray_) && try_to_describe(array)) return;
    // A scalar, swapped bytes, or a field of a packed record.
    array.object = package_member("_frameworks", "plain_copy")(array.object, library_);
    if (!try_to_describe(array)) raise(ZB_INPUT_ERROR, "its layout is not supported");
    array.read_only = true;
  }

  nb::handle library_;
  nb::handle ndarray_ = forever(library_.attr("ndarray"));
  nb::handle dtype_ = intern("dtype");
  nb::handle types_ = forever(nb::dict());
  mutable TypeTable type_objects_{"numpy_type"};
};

class Numpy final : public Ndarrays {
 public:
  Numpy() : Ndarrays("numpy") {}

  bool is_host_only() const override { return true; }

  nb::object allocate(DLDevice /*device*/, DLDataType type, std::span<const std::int64_t> shape, void*& data) override {
    nb::object array = empty_(to_tuple(shape), type_object(type));
    with_buffer(array, [&](const Py_buffer& buffer) { data = buffer.buf; });
    return array;
  }

  bool adopts_host_tensors() const override { return true; }

  // As bytes, because NumPy's DLPack import knows neither bfloat16 nor float8.
  nb::object adopt(nb::object tensor) const override {
    const Tensor& dense = nb::cast<const Tensor&>(tensor);
    const DLTensor& array = dense.array();
    const auto count = std::reduce(dense.shape().begin(), dense.shape().end(), std::int64_t{1}, std::multiplies());
    nb::ndarray<nb::numpy, std::uint8_t> bytes(array.data, {static_cast<std::size_t>(count) * (array.dtype.bits / 8U)},
                                               tensor);
    return ndarray()(to_tuple(dense.shape()), type_object(array.dtype), bytes.cast());
  }

 private:
  // Asking for no format lets bfloat16 and float8 through.
  template <class Use>
  static void with_buffer(nb::handle array, Use use) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
    use(buffer);
    PyBuffer_Release(&buffer);
  }

  void read_layout(Array& array, Layout& layout) const override {
    with_buffer(array.object, [&](const Py_buffer& buffer) {
      layout.data = buffer.buf;
      layout.rank = buffer.ndim;
      std::copy_n(buffer.shape, buffer.ndim, layout.shape.data());
      std::copy_n(buffer.strides, buffer.ndim, layout.byte_strides.data());
      array.read_only = buffer.readonly != 0;
    });
  }

  nb::handle empty_ = forever(library().attr("empty"));
};

// Its attributes are faster than its DLPack export, which also corrupts negative strides.
class Cupy final : public Ndarrays {
 public:
  Cupy() : Ndarrays("cupy") {}

  std::optional<void*> stream(int gpu, const Array* /*array*/) const override { return pointer_in(stream_owner(gpu)); }
  nb::object stream_owner(int gpu) const override { return current_stream_(gpu); }

  nb::object allocate(DLDevice device, DLDataType type, std::span<const std::int64_t> shape, void*& data) override {
    if (!is_on_gpu(device)) raise(ZB_INPUT_ERROR, "CuPy arrays cannot hold the outputs of a session on cpu");
    nb::object array = ndarray()(to_tuple(shape), type_object(type));
    if (nb::cast<int>(get(get(array, data_), device_id_)) != device.device_id) {
      array = package_member("_frameworks", "cupy_empty_on")(device.device_id, array);
    }
    data = pointer_in(get(array, data_));
    return array;
  }

 private:
  void* pointer_in(nb::handle object) const { return PyLong_AsVoidPtr(get(object, ptr_).ptr()); }

  void read_layout(Array& array, Layout& layout) const override {
    const nb::object memory = get(array.object, data_);
    const auto shape = nb::steal<nb::tuple>(get(array.object, shape_).release());
    const auto strides = nb::steal<nb::tuple>(get(array.object, strides_).release());
    layout.data = pointer_in(memory);
    layout.device = {kDLCUDA, nb::cast<int>(get(memory, device_id_))};
    layout.rank = static_cast<int>(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      layout.shape.at(axis) = nb::cast<std::int64_t>(shape[axis]);
      layout.byte_strides.at(axis) = nb::cast<std::int64_t>(strides[axis]);
    }
  }

  nb::handle current_stream_ = forever(library().attr("cuda").attr("get_current_stream"));
  nb::handle data_ = intern("data");
  nb::handle ptr_ = intern("ptr");
  nb::handle shape_ = intern("shape");
  nb::handle strides_ = intern("strides");
  nb::handle device_id_ = intern("device_id");
};

}  // namespace

Framework* make_numpy() { return new Numpy; }
Framework* make_cupy() { return new Cupy; }

}  // namespace zerobind::python
