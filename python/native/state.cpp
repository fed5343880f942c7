#include "state.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.hpp"
#include "session.hpp"
#include "tensor.hpp"

namespace zerobind::python {
namespace {

using BatchAxes = std::vector<std::pair<std::optional<std::string>, std::optional<int>>>;

class State {
 public:
  State(nb::handle session, const nb::dict& pairs, const nb::dict& initial, const std::vector<std::string>& returns,
        std::optional<bool> bucket, nb::handle output_type)
      : session_object_(nb::borrow(session)), session_(nb::cast<Session&>(session)) {
    fixed_framework_ =
        output_type.is_none() ? session_.output_framework() : &Framework::named(nb::cast<const char*>(output_type));
    nb::list tensors;
    std::vector<zb_named_tensor> values;
    for (const auto [name, value] : initial) {
      const nb::object tensor = read(name, value);
      tensors.append(tensor);
      values.push_back({nb::cast<const char*>(name), nb::inst_ptr<Tensor>(tensor)->get()});
    }
    const std::vector<zb_pair> named_pairs = to_pairs(pairs);
    std::vector<const char*> names;
    names.reserve(returns.size());
    for (const std::string& name : returns) names.push_back(name.c_str());
    const std::uint32_t flags = !bucket ? 0U : (*bucket ? ZB_STATE_BUCKETS : ZB_STATE_NO_BUCKETS);
    const zb_state_options options{sizeof options, named_pairs.data(), named_pairs.size(), values.data(),
                                   values.size(),  names.data(),       names.size(),       flags,
                                   stream()};
    check_without_gil([&] { return zb_state_open(session_.get(), &options, &handle_); });
    for (std::size_t i = 0; i < info().output_count; ++i)
      output_positions_[session_.info().outputs[info().outputs[i]].name] = i;
  }

  State(const State& original)
      : session_object_(original.session_object_),
        session_(original.session_),
        output_positions_(original.output_positions_),
        fixed_framework_(original.fixed_framework_),
        framework_(original.framework_),
        saw_gpu_array_(original.saw_gpu_array_) {
    check_without_gil([&] { return zb_state_clone(original.handle_, &handle_); });
  }

  ~State() {
    const nb::gil_scoped_release released;
    zb_state_release(handle_);
  }
  State& operator=(const State&) = delete;

  zb_state* get() const { return handle_; }

  static nb::object step(State& self, const nb::tuple& arguments, nb::handle keywords) {
    const zb_state_info& info = self.info();
    Call call(self.session_, std::span(info.inputs, info.input_count));
    for (const std::size_t output : std::span(info.outputs, info.output_count)) call.request(output);
    call.read_arguments(arguments, keywords);
    Framework* framework = self.fixed_framework_;
    if (framework == nullptr && !call.has_gpu_input() &&
        (self.framework_ != nullptr || call.input_framework() == nullptr)) {
      framework = &self.framework();
    }
    const nb::object values = call.perform(framework, [&](const zb_call* c) { return zb_state_step(self.handle_, c); });
    self.remember(call.input_framework(), call.has_gpu_input());
    return make_outputs(self.output_positions_, values);
  }

  nb::object snapshot(const char* name) const {
    zb_tensor* value = nullptr;
    check_without_gil([&] { return zb_state_get(handle_, name, &value); });
    return Tensor(value).copy_for(framework());
  }

  void assign(const nb::str& name, nb::handle value) {
    const nb::object tensor = read(name, value);
    const char* key = name.c_str();
    void* on = stream();
    check_without_gil([&] { return zb_state_set(handle_, key, nb::inst_ptr<Tensor>(tensor)->get(), on); });
  }

  void select_rows(nb::handle rows, const BatchAxes& axes) {
    // NumPy would make floats of an empty list.
    const bool is_empty_list = Framework::of(rows) == nullptr && nb::hasattr(rows, "__len__") && nb::len(rows) == 0;
    nb::object tensor;
    about("argument", "rows", [&] { tensor = Tensor::over(rows, is_empty_list ? "int64" : nullptr); });
    const zb_tensor* listed = nb::inst_ptr<Tensor>(tensor)->get();
    std::vector<zb_batch_axis> chosen;
    chosen.reserve(axes.size());
    for (const auto& [name, axis] : axes) chosen.push_back({name ? name->c_str() : nullptr, axis.value_or(ZB_NO_AXIS)});
    void* on = stream();
    check_without_gil([&] { return zb_state_select_rows(handle_, listed, chosen.data(), chosen.size(), on); });
  }

  nb::list keys() const {
    const std::size_t* held = nullptr;
    std::size_t count = 0;
    check_without_gil([&] { return zb_state_held(handle_, &held, &count); });
    nb::list names;
    for (const std::size_t input : std::span(held, count)) names.append(session_.info().inputs[input].name);
    return names;
  }

 private:
  const zb_state_info& info() const { return *zb_state_describe(handle_); }

  Framework& framework() const {
    if (fixed_framework_ != nullptr) return *fixed_framework_;
    return framework_ != nullptr ? *framework_ : Framework::named("zerobind");
  }

  void* stream() const {
    const DLDevice device = session_.info().device;
    return is_on_gpu(device) ? framework().stream(device.device_id, nullptr).value_or(nullptr) : nullptr;
  }

  // The framework of the first GPU array, else of the first array.
  void remember(Framework* framework, bool on_gpu) {
    if (framework == nullptr || saw_gpu_array_ || (framework_ != nullptr && !on_gpu)) return;
    framework_ = framework;
    saw_gpu_array_ = on_gpu;
  }

  nb::object read(nb::handle name, nb::handle value) {
    nb::object tensor;
    about("input", nb::cast<const char*>(name), [&] { tensor = Tensor::over(value, session_.type_of(name)); });
    remember(Framework::of(value), is_on_gpu(nb::inst_ptr<Tensor>(tensor)->array().device));
    return tensor;
  }

  nb::object session_object_;
  Session& session_;
  zb_state* handle_ = nullptr;
  nb::dict output_positions_;
  Framework* fixed_framework_ = nullptr;
  Framework* framework_ = nullptr;
  bool saw_gpu_array_ = false;
};

std::int64_t length(const State& state) {
  std::int64_t tokens = 0;
  check_without_gil([&] { return zb_state_length(state.get(), &tokens); });
  return tokens;
}

nb::str explain(const State& state) {
  const char* text = nullptr;
  check_without_gil([&] { return zb_state_explain(state.get(), &text); });
  return nb::str(text);
}

}  // namespace

void bind_state(nb::module_& module) {
  using namespace nb::literals;
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void*>(call_slot<State, State::step>)}, {}}};
  nb::class_<State>(module, "State", nb::type_slots(slots.data()))
      .def(nb::init<nb::handle, const nb::dict&, const nb::dict&, const std::vector<std::string>&, std::optional<bool>,
                    nb::handle>(),
           "session"_a, "pairs"_a, "initial"_a, "returns"_a, "bucket"_a.none(), "output_type"_a.none())
      .def(nb::init<const State&>())
      .def("__getitem__", &State::snapshot)
      .def("__setitem__", &State::assign, "name"_a, "value"_a.none())
      .def("keys", &State::keys, "The inputs that the state holds values for.")
      .def(
          "reset", [](State& self) { check_without_gil([&] { return zb_state_reset(self.get()); }); },
          "Go back to the initial values.")
      .def_prop_ro("length", length, "The tokens in a decoder's cache. For other models, the steps taken.")
      .def("explain", explain, "What is carried, and why a cache is or is not padded.")
      .def("_select_rows", &State::select_rows, "rows"_a.none(), "axes"_a);
}

}  // namespace zerobind::python
