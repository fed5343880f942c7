#pragma once

#include <array>
#include <memory>
#include <vector>

#include "base/view.hpp"
#include "device/stream.hpp"

namespace zerobind::fuse {

struct Window {
  using Pair = std::array<std::int64_t, 2>;  // height, width
  Pair strides;
  Pair pads;  // on each side
  Pair dilations;
  friend bool operator==(const Window&, const Window&) = default;
};

// Shapes are [batch, channels, height, width], and the channels are last in memory.
struct Convolution {
  // Input, weights, output, bias, residual and workspace.
  static constexpr std::size_t kOperands = 6;

  ElementType type;
  Dims input;
  Dims weights;
  Dims output;
  Window window;
  bool has_bias = false;
  bool has_residual = false;
  bool has_relu = false;
  friend bool operator==(const Convolution&, const Convolution&) = default;
};

struct ConvolutionPlan {
  std::vector<std::shared_ptr<void>> descriptors;  // the last is cuDNN's plan, which needs the others
  std::size_t workspace_bytes = 0;
};

// One session's convolutions, through cuDNN's graph API. For one thread at a time.
class Convolutions {
 public:
  explicit Convolutions(bool allows_tf32) : allows_tf32_(allows_tf32) {}

  // Null if cuDNN has no kernel for it that is precise enough.
  std::shared_ptr<const ConvolutionPlan> plan(const Convolution& convolution);
  // An operand that the convolution lacks is null.
  void run(const ConvolutionPlan& plan, const std::array<void*, Convolution::kOperands>& operands, Stream stream);

 private:
  void* handle();

  bool allows_tf32_;
  std::shared_ptr<void> handle_;
  void* stream_ = nullptr;
  // Layers repeat. The oldest come first.
  std::vector<std::pair<Convolution, std::shared_ptr<const ConvolutionPlan>>> recent_;
};

}  // namespace zerobind::fuse
