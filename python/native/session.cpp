#include "session.hpp"

#include "call.hpp"

namespace zerobind::python {
namespace {

nb::list describe_specs(std::span<const zb_tensor_spec> specs) {
  nb::list described;
  for (const zb_tensor_spec& spec : specs) {
    nb::list shape;
    for (int axis = 0; axis < spec.rank; ++axis) {
      const char* symbol = spec.symbols[axis];
      shape.append(spec.shape[axis] >= 0 ? nb::cast(spec.shape[axis])
                                         : (*symbol != '\0' ? nb::cast(symbol) : nb::none()));
    }
    described.append(nb::make_tuple(spec.name, shape, spec.onnx_type, spec.has_default != 0));
  }
  return described;
}

nb::tuple describe_metadata(const Session& session) {
  const zb_model_info& info = session.info();
  nb::dict custom;
  for (const zb_pair& pair : std::span(info.metadata, info.metadata_count)) custom[pair.key] = pair.value;
  return nb::make_tuple(info.producer_name, info.graph_name, info.domain, info.description, info.graph_description,
                        info.version, custom);
}

nb::dict statistics(const Session& session) {
  const zb_counter* counters = nullptr;
  std::size_t count = 0;
  check_without_gil([&] { return zb_session_stats(session.get(), &counters, &count); });
  nb::dict result;
  for (const zb_counter& counter : std::span(counters, count)) result[counter.name] = counter.value;
  return result;
}

nb::str explain(const Session& session) {
  const char* text = nullptr;
  check_without_gil([&] { return zb_session_explain(session.get(), &text); });
  return nb::str(text);
}

nb::object perform(Session& session, Call& call) {
  return call.perform(session.output_framework(), [&](const zb_call* c) { return zb_session_run(session.get(), c); });
}

nb::object call_session(Session& session, const nb::tuple& arguments, nb::handle keywords) {
  Call call(session);
  call.request_all();
  call.read_arguments(arguments, keywords);
  const nb::object values = perform(session, call);
  if (session.info().output_count == 1) return values[0];
  return make_outputs(session.output_positions(), values);
}

nb::object run(Session& session, nb::handle names, nb::handle feeds, nb::handle out, nb::handle stream) {
  Call call(session);
  if (nb::isinstance<nb::str>(names))
    raise(ZB_INPUT_ERROR, "output_names: expected a list of names or None, got a str");
  if (names.is_none() || nb::len(names) == 0) {
    call.request_all();
  } else {
    for (const nb::handle name : names) call.request(session.output_index(name));
  }
  if (!Framework::is_mapping(feeds)) raise(ZB_INPUT_ERROR, "input_feed: expected a mapping from names to arrays");
  call.read_mapping(feeds);
  call.set_buffers(out);
  call.set_stream(stream);
  return perform(session, call);
}

}  // namespace

Session::Session(nb::handle model, const char* device, std::uint32_t flags, std::size_t replay_memory,
                 const nb::dict& session_options, const nb::dict& provider_options, nb::handle output_type) {
  const auto session_pairs = to_pairs(session_options);
  const auto provider_pairs = to_pairs(provider_options);
  zb_session_options options{.size = sizeof options,
                             .path = nullptr,
                             .model = nullptr,
                             .model_bytes = 0,
                             .device = device,
                             .flags = flags,
                             .replay_memory = replay_memory,
                             .session_options = session_pairs.data(),
                             .session_option_count = session_pairs.size(),
                             .provider_options = provider_pairs.data(),
                             .provider_option_count = provider_pairs.size()};
  const bool is_path = nb::isinstance<nb::str>(model);
  const auto bytes = is_path ? nb::bytes(take(PyUnicode_EncodeFSDefault(model.ptr()))) : nb::cast<nb::bytes>(model);
  if (is_path) {
    options.path = bytes.c_str();
  } else {
    options.model = bytes.data();
    options.model_bytes = bytes.size();
  }
  check_without_gil([&] { return zb_session_open(&options, &handle_); });
  describe(*zb_session_info(handle_), output_type);
}

Session::~Session() {
  const nb::gil_scoped_release released;
  zb_session_release(handle_);
}

void bind_session(nb::module_& module) {
  using namespace nb::literals;
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void*>(call_slot<Session, call_session>)}, {}}};
  nb::class_<Session>(module, "Session", nb::type_slots(slots.data()))
      .def(
          nb::init<nb::handle, const char*, std::uint32_t, std::size_t, const nb::dict&, const nb::dict&, nb::handle>(),
          "model"_a, "device"_a, "flags"_a, "replay_memory"_a, "session_options"_a, "provider_options"_a,
          "output_type"_a.none())
      .def("run", run, "output_names"_a.none(), "input_feed"_a, nb::kw_only(), "out"_a = nb::none(),
           "stream"_a = nb::none(), "Run with ONNX Runtime's signature. Returns a list; None asks for every output.")
      .def_prop_ro("device", [](const Session& self) { return nb::str(device_name(self.info().device).c_str()); })
      .def("stats", statistics, "Counts of calls, replays, recordings, copies and waits, and memory in use.")
      .def("explain", explain, "What runs where, and why a call was or was not replayed.")
      .def(
          "trim", [](Session& self) { check_without_gil([&] { return zb_session_trim(self.get()); }); },
          "Wait for queued calls, drop the recordings and give idle GPU memory back.")
      .def("_inputs", [](const Session& self) { return describe_specs({self.info().inputs, self.info().input_count}); })
      .def("_outputs",
           [](const Session& self) { return describe_specs({self.info().outputs, self.info().output_count}); })
      .def("_metadata", describe_metadata);
  module.attr("NO_REPLAY") = static_cast<int>(ZB_SESSION_NO_REPLAY);
  module.attr("NO_FUSION") = static_cast<int>(ZB_SESSION_NO_FUSION);
}

}  // namespace zerobind::python
