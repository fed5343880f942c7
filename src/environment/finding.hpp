#pragma once

#include <string>

#include "base/error.hpp"

namespace zerobind {

inline constexpr const char* kInstallCuda =
    "Run `pip install 'zerobind[cuda]'`, or put the library's folder on LD_LIBRARY_PATH.";
inline constexpr const char* kReinstallOrt =
    "Run `pip uninstall -y onnxruntime onnxruntime-gpu && pip install onnxruntime-gpu`.";

// One line of the report on a machine's set-up.
struct Finding {
  std::string topic;
  std::string text;
  std::string fix;  // empty if nothing is wrong
};

// Something that is missing or does not match, and what to do about it.
class SetupFault : public Error {
 public:
  SetupFault(const std::string& problem, const std::string& fix)
      : Error(Fault::setup, problem + ' ' + fix), problem_size_(problem.size()) {}

  Finding about(std::string topic) const {
    return {std::move(topic), {what(), problem_size_}, what() + problem_size_ + 1};
  }

 private:
  std::size_t problem_size_;
};

// `describe` returns what it found, or throws what is wrong.
template <class Describe>
Finding look_at(std::string topic, Describe&& describe) {
  try {
    return {topic, describe(), {}};
  } catch (const SetupFault& fault) {
    return fault.about(std::move(topic));
  }
}

}  // namespace zerobind
