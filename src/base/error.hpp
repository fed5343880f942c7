#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace zerobind {

enum class Fault : std::uint8_t { other = 1, input, model, setup, out_of_memory };

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Fault fault, const Parts&... parts) {
  throw Error(fault, text(parts...));
}

template <class Range>
std::string join(const Range& items, const char* separator = ", ") {
  std::ostringstream out;
  const char* before = "";
  for (const auto& item : items) {
    out << before << item;
    before = separator;
  }
  return out.str();
}

// For destructors: at exit, or after a fatal GPU error, clean-up fails and nobody can be told.
template <class Action>
void ignoring_errors(Action&& action) noexcept {
  try {
    action();
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace zerobind
