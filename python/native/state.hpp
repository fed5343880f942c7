#pragma once

#include "support.hpp"

namespace zerobind::python {

void bind_state(nb::module_& module);

}  // namespace zerobind::python
