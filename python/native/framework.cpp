#include "framework.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "tensor.hpp"

namespace zerobind::python {
namespace {

// zerobind's own tensors, and any library that is reached through DLPack or the CUDA array interface.
class ThroughTensors final : public Framework {
 public:
  // Outputs go through the named library's from_dlpack. With no name they stay tensors.
  explicit ThroughTensors(std::string library) : library_(std::move(library)) {}

  std::optional<void*> stream(int /*gpu*/, const Array* array) const override {
    return array != nullptr ? nb::inst_ptr<Tensor>(array->object)->stream() : std::nullopt;
  }
  bool allocates() const override { return false; }
  nb::object adopt(nb::object tensor) const override {
    return library_.empty() ? tensor : package_member("_foreign", "export_array")(tensor, library_.c_str());
  }

 private:
  void fill(Array& array) override {
    if (!nb::isinstance<Tensor>(array.object)) array.object = package_member("_foreign", "import_array")(array.object);
    array.tensor = nb::inst_ptr<Tensor>(array.object)->get();
    array.view = *zb_tensor_array(array.tensor);
  }

  std::string library_;
};

struct Kind {
  Framework* framework;
  bool is_mapping;
};

Kind classify(nb::handle value) {
  // Each key is kept alive, so that its address cannot come back as another type.
  static auto& kinds = *new std::unordered_map<PyObject*, Kind>;
  const nb::handle type = value.type();
  if (const auto found = kinds.find(type.ptr()); found != kinds.end()) return found->second;
  const nb::str answer(package_member("_frameworks", "classify")(value));
  const std::string_view name = answer.c_str();
  const Kind kind{name == "mapping" || name == "literal" ? nullptr : &Framework::named(answer.c_str()),
                  name == "mapping"};
  constexpr std::size_t kMaxTypes = 256;
  if (kinds.size() < kMaxTypes) kinds.emplace(type.inc_ref().ptr(), kind);
  return kind;
}

Framework* make(const std::string& name) {
  if (name == "numpy") return make_numpy();
  if (name == "cupy") return make_cupy();
  Framework* torch = name == "torch" ? make_torch() : nullptr;
  return torch != nullptr ? torch : new ThroughTensors(name == "zerobind" ? "" : name);
}

}  // namespace

void Array::describe(const DLTensor& source) {
  if (source.ndim > ZB_MAX_RANK) {
    raise(ZB_INPUT_ERROR,
          "rank " + std::to_string(source.ndim) + " is past the limit of " + std::to_string(ZB_MAX_RANK));
  }
  view = source;
  view.shape = shape.data();
  std::copy_n(source.shape, source.ndim, shape.data());
  if (source.strides == nullptr) return;
  view.strides = strides.data();
  std::copy_n(source.strides, source.ndim, strides.data());
}

Framework* Framework::of(nb::handle value) { return classify(value).framework; }

bool Framework::is_mapping(nb::handle value) { return classify(value).is_mapping; }

Framework& Framework::named(const char* name) {
  static auto& frameworks = *new std::map<std::string, Framework*, std::less<>>;
  if (const auto found = frameworks.find(name); found != frameworks.end()) return *found->second;
  Framework* made = make(name);
  return *frameworks.emplace(name, made).first->second;
}

void Framework::check_writable(const Array& array) const {
  if (array.read_only) raise(ZB_INPUT_ERROR, "expected a writable buffer, got a read-only one");
}

nb::object Framework::allocate(DLDevice /*device*/, DLDataType /*type*/, std::span<const std::int64_t> /*shape*/,
                               void*& /*data*/) {
  raise(ZB_ERROR, "this framework takes its outputs through DLPack");
}

void read_array(nb::handle value, DLDataType type, Array& array) {
  if (Framework* framework = Framework::of(value)) {
    framework->read(value, array);
    if (type.bits == 64 && array.view.dtype.bits == 32 && framework == &Framework::named("jax")) {
      raise(ZB_INPUT_ERROR, std::string("expected ") + type_name(type) + ", got " + type_name(array.view.dtype) +
                                ". JAX narrows 64-bit types, unless the array is made under jax.enable_x64(True).");
    }
    return;
  }
  Framework::named("numpy").read(package_member("_frameworks", "from_literal")(value, type_name(type)), array);
  // A number has no say in the outputs' framework.
  array.framework = nullptr;
}

nb::handle TypeTable::operator[](DLDataType type) {
  nb::handle& object = objects_.at(type.code).at(type.bits / 8U);
  if (!object.is_valid()) object = forever(package_member("_frameworks", lookup_)(type_name(type)));
  return object;
}

}  // namespace zerobind::python
