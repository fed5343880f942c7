#pragma once

#include <functional>
#include <optional>
#include <span>

#include "device/operation.hpp"
#include "model/interface.hpp"

namespace zerobind {

struct Input {
  std::size_t index = 0;
  Tensor tensor;
};

struct Output {
  std::size_t index = 0;
  // The caller's memory: of the output's shape, or flat with room for it.
  std::optional<Tensor> buffer;
  // For a state. These come last, and go to new storage on the session's device whatever the call says.
  bool is_kept = false;
  // Set by the call: where the output is, and its shape.
  Tensor result;
};

struct Call {
  std::span<const Input> inputs;
  std::span<Output> outputs;
  // Where outputs without a buffer go: the session's device or the host.
  DeviceId output_device;
  // Gives dense memory to each result that has no buffer, once its shape is set. Without it, they get new storage.
  // It may be called again with other shapes.
  std::function<void(std::span<Output>)> allocate;
  // Lets large results on the CPU have storage all the same. `allocate` must pass over those.
  bool keeps_large_outputs = false;
};

// Refuses a tensor that does not fit the input or the device. The message names the input.
void check_input(const Tensor& tensor, const model::TensorSpec& spec, DeviceId device);
// Both refuse a call that does not fit the model or the device. The message names the tensor.
void check_outputs(const Call& call, const std::vector<model::TensorSpec>& specs, DeviceId device);
void check_call(const Call& call, const model::Interface& interface, DeviceId device);

// Gives each output its memory, once the shapes are known. One whose tensor in `ready` has storage gets that.
void place_results(Operation& operation, const Call& call, const std::vector<model::TensorSpec>& specs,
                   std::span<const Dims> shapes, std::span<const Tensor> ready = {});

// Runs `check`, and puts the tensor's name in front of what it refuses.
template <class Check>
auto about(const char* role, const model::TensorSpec& spec, Check&& check) {
  try {
    return check();
  } catch (const Error& error) {
    fail(error.fault(), role, " '", spec.name, "': ", error.what());
  }
}

const model::TensorSpec& spec_at(const std::vector<model::TensorSpec>& specs, std::size_t index, const char* role);

}  // namespace zerobind
