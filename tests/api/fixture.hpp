#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <zerobind/zerobind.hpp>

namespace zerobind {

using Floats = std::vector<float>;

// The first call finds the shapes, the third is recorded, and the rest are replayed.
inline constexpr int kCalls = 5;
inline constexpr DLDataType kFloat = zb::type_of<float>;

inline const char* device_name() {
  const char* chosen = std::getenv("ZEROBIND_TEST_DEVICE");
  return chosen != nullptr ? chosen : "cpu";
}

inline bool has_gpu() { return std::string_view(device_name()) != "cpu"; }

inline std::filesystem::path model_path(const std::string& name) {
  return std::filesystem::canonical("/proc/self/exe").parent_path() / "models" / (name + ".onnx");
}

// With no threads of ORT's own, which a sanitizer cannot follow.
inline zb::Session open_model(const std::string& name) {
  return zb::Session(model_path(name), {.device = device_name(), .session_options = {{"intra_op_num_threads", "1"}}});
}

inline zb::Tensor tensor_of(const Floats& values, zb::Shape shape) {
  return zb::Tensor::from_span(values, shape, device_name());
}
inline zb::Tensor tensor_of(const Floats& values) { return tensor_of(values, {std::ssize(values)}); }
inline Floats values_of(const zb::Tensor& tensor) { return tensor.to_vector<float>(); }

template <class Expected>
testing::AssertionResult refuses(const std::function<void()>& action, std::string_view words) {
  try {
    action();
  } catch (const Expected& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << "needs an NVIDIA GPU";
  }
};

}  // namespace zerobind
