#pragma once

#include "tensor.hpp"

namespace zerobind::python {

// Tensor.__dlpack__
nb::object export_capsule(const Tensor& tensor, nb::handle stream, nb::handle max_version, nb::handle dl_device,
                          nb::handle copy);

// Consumes a capsule of either version. If it is on a GPU, it must have been made ready on the legacy stream.
Tensor import_capsule(nb::handle capsule, bool read_only);

}  // namespace zerobind::python
