#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "device/device.hpp"

namespace zerobind::ort {

inline constexpr const char* kOwnDomain = "zerobind";
// What ORT gives to every custom domain.
inline constexpr int kOwnDomainVersion = 1000;

// One run of one of our operators. It may be being recorded, so it must only queue work on the stream.
class OperatorCall {
 public:
  virtual ~OperatorCall() = default;
  virtual Device& device() const = 0;
  virtual Stream stream() const = 0;
  // Set to the stream.
  virtual void* cublas_handle() const = 0;

  virtual View input(std::size_t index) const = 0;
  virtual View output(std::size_t index, const Dims& shape) = 0;
  // These two take any type of a fixed size, such as int4.
  virtual std::span<const std::byte> input_bytes(std::size_t index) const = 0;
  virtual std::byte* output_like_input(std::size_t output, std::size_t input) = 0;
  // GPU memory for the work that this run queues.
  virtual std::byte* scratch(std::size_t bytes) = 0;
  // The host's bytes have been read on return.
  virtual void upload(Segment segment) = 0;
};

// An operator for ORT's CUDA provider. One in the empty domain replaces ORT's own.
struct Operator {
  struct Port {
    // Nothing for an input of any type, and for an output of the last such input's type.
    std::optional<ElementType> type;
    bool on_host = false;
  };

  std::string domain;
  std::string type;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::function<void(OperatorCall&)> run;
  // The first output's shape, with -1 for a size that is not known at load. It is asked where every input has axes.
  std::function<Dims(std::span<const Dims>)> infer_shape = nullptr;
};

}  // namespace zerobind::ort
