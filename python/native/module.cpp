#include "frames.hpp"
#include "session.hpp"
#include "state.hpp"
#include "tensor.hpp"

NB_MODULE(_native, module) {
  using namespace zerobind::python;
  // Sessions in module globals, and the caches of types, are alive at exit by design.
  nb::set_leak_warnings(false);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stop_releasing_owners));
  module.attr("version") = zb_version();
  module.def("add_library_directory", [](const nb::bytes& path) { check(zb_add_library_directory(path.c_str())); });
  bind_tensor(module);
  bind_session(module);
  bind_state(module);
  bind_frames(module);
}
