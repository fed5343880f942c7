#include "frames.hpp"
#include "logging.hpp"
#include "session.hpp"
#include "state.hpp"
#include "tensor.hpp"

using namespace zerobind::python;

namespace {

nb::list diagnose() {
  const zb_finding* first = nullptr;
  std::size_t count = 0;
  check_without_gil([&] { return zb_diagnose(&first, &count); });
  nb::list findings;
  for (const auto& [topic, text, fix] : std::span(first, count)) {
    findings.append(nb::make_tuple(topic, decode(text), fix != nullptr ? decode(fix) : nb::none()));
  }
  return findings;
}

}  // namespace

NB_MODULE(_native, module) {
  // Sessions in module globals, and the caches of types, are alive at exit by design.
  nb::set_leak_warnings(false);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stop_releasing_owners));
  module.attr("version") = zb_version();
  module.def("add_library_directory", [](const nb::bytes& path) { check(zb_add_library_directory(path.c_str())); });
  module.def("diagnose", diagnose);
  forward_log_lines();
  bind_tensor(module);
  bind_session(module);
  bind_state(module);
  bind_frames(module);
}
