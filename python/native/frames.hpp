#pragma once

#include "support.hpp"

namespace zerobind::python {

void bind_frames(nb::module_& module);

}  // namespace zerobind::python
