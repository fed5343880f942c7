#include "base/log.hpp"

#include <atomic>

namespace zerobind {
namespace {

std::atomic<LogHandler> current = nullptr;

}  // namespace

void set_log_handler(LogHandler handler) { current = handler; }
LogHandler log_handler() { return current; }

}  // namespace zerobind
