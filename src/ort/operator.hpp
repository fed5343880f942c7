#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/view.hpp"

namespace zerobind::ort {

// One run of one of our operators.
class OperatorCall {
 public:
  virtual ~OperatorCall() = default;
  // The bytes of a tensor of any fixed-size type.
  virtual std::span<const std::byte> input_bytes(std::size_t index) const = 0;
  virtual std::byte* output_like_input(std::size_t output, std::size_t input) = 0;
  virtual void* cublas_handle() const = 0;
};

// An operator for ORT's CUDA provider. One in the empty domain replaces ORT's own.
struct Operator {
  struct Port {
    std::optional<ElementType> type;  // nothing for any type
    bool on_host = false;
  };

  std::string domain;
  std::string type;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::function<void(OperatorCall&)> run;
};

}  // namespace zerobind::ort
