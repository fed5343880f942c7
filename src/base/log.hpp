#pragma once

namespace zerobind {

// Severities are ONNX Runtime's: 0 for verbose, then info, warning, error and fatal.
using LogHandler = void (*)(int severity, const char* message);

void set_log_handler(LogHandler handler);
// Null if there is none.
LogHandler log_handler();

}  // namespace zerobind
