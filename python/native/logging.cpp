#include "logging.hpp"

#include <mutex>
#include <utility>

#include "support.hpp"

namespace zerobind::python {
namespace {

using Lines = std::vector<std::pair<int, std::string>>;

// A line comes from any thread, under ORT's locks, where Python code must not run. The main thread logs it later.
struct Queue {
  std::mutex mutex;
  Lines lines;
  bool is_announced = false;
  bool is_closed = false;
};

Queue& queue() {
  // Never destroyed: a thread may still be at work during exit.
  static auto* const kept = new Queue;
  return *kept;
}

int deliver(void* /*unused*/) {
  std::unique_lock lock(queue().mutex);
  const Lines lines = std::exchange(queue().lines, {});
  queue().is_announced = false;
  lock.unlock();
  try {
    for (const auto& [severity, message] : lines) package_member("_logging", "log")(severity, decode(message));
    return 0;
  } catch (nb::python_error& error) {
    error.restore();
    return -1;
  }
}

void receive(int severity, const char* message) {
  constexpr std::size_t kMostWaiting = 10'000;
  Queue& waiting = queue();
  const std::scoped_lock lock(waiting.mutex);
  if (waiting.is_closed) return;
  if (waiting.lines.size() < kMostWaiting) waiting.lines.emplace_back(severity, message);
  if (!waiting.is_announced) waiting.is_announced = Py_AddPendingCall(deliver, nullptr) == 0;
}

}  // namespace

void forward_log_lines() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    const std::scoped_lock lock(queue().mutex);
    queue().is_closed = true;
  }));
  zb_set_log_handler(receive);
}

}  // namespace zerobind::python
