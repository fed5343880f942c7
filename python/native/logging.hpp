#pragma once

namespace zerobind::python {

// Sends ONNX Runtime's lines to the logger "zerobind", until the interpreter exits.
void forward_log_lines();

}  // namespace zerobind::python
