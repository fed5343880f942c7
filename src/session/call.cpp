#include "session/call.hpp"

#include "base/overlap.hpp"

namespace zerobind {
namespace {

void check_type_and_device(const View& view, const model::TensorSpec& spec, DeviceId device) {
  check_device(view, device);
  if (view.type != spec.type) fail(Fault::input, "expected ", spec.type, ", got ", view.type);
}

void check_inputs(std::span<const Input> inputs, const std::vector<model::TensorSpec>& specs, DeviceId device) {
  std::vector<bool> given(specs.size());
  for (const Input& input : inputs) {
    const model::TensorSpec& spec = spec_at(specs, input.index, "input");
    if (given[input.index]) fail(Fault::input, "input '", spec.name, "': it was given twice");
    check_input(input.tensor, spec, device);
    given[input.index] = true;
  }
  if (inputs.size() == specs.size()) return;
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (given[i] || !specs[i].is_required()) continue;
    missing.push_back(text("'", specs[i].name, "' (", specs[i].type, specs[i].describe_shape(), ")"));
  }
  if (!missing.empty()) fail(Fault::input, "missing input ", join(missing));
}

// The part of the caller's buffer that holds an output of this shape.
View fit_into_buffer(const View& buffer, const Dims& shape, const model::TensorSpec& spec) {
  if (buffer.shape == shape) return buffer;
  if (buffer.shape.size() != 1 || buffer.shape[0] < shape.product()) {
    fail(Fault::input, "output '", spec.name, "': expected a buffer of shape ", shape, ", or a flat one with room for ",
         shape.product(), " elements, got ", buffer.shape);
  }
  View part = View::dense(buffer.data, buffer.device, buffer.type, shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) part.strides[axis] *= buffer.strides[0];
  return part;
}

}  // namespace

const model::TensorSpec& spec_at(const std::vector<model::TensorSpec>& specs, std::size_t index, const char* role) {
  if (index >= specs.size()) fail(Fault::input, "there is no ", role, " ", index, ": the model has ", specs.size());
  return specs[index];
}

void check_input(const Tensor& tensor, const model::TensorSpec& spec, DeviceId device) {
  about("input", spec, [&] {
    const View& view = tensor.view;
    check_type_and_device(view, spec, device);
    if (!spec.admits(view.shape)) fail(Fault::input, "expected shape ", spec.describe_shape(), ", got ", view.shape);
    tensor.check();
  });
}

void check_outputs(const Call& call, const std::vector<model::TensorSpec>& specs, DeviceId device) {
  if (call.output_device != device && !call.output_device.is_host()) {
    fail(Fault::input, "outputs can go to ", device, " or the host, not to ", call.output_device);
  }
  const std::span<const Output> outputs = call.outputs;
  ByteSet written;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const model::TensorSpec& spec = spec_at(specs, outputs[i].index, "output");
    const std::optional<Tensor>& buffer = outputs[i].buffer;
    if (!buffer) continue;
    about("output", spec, [&] {
      check_type_and_device(buffer->view, spec, device);
      buffer->check_writable();
      const ByteRange range = buffer->view.range();
      for (const Output& earlier : outputs.first(written.intersects(range) ? i : 0)) {
        if (!earlier.buffer || !share_bytes(buffer->view, earlier.buffer->view)) continue;
        fail(Fault::input, "its buffer overlaps the one for output '", specs[earlier.index].name, "'");
      }
      if (i + 1 < outputs.size()) written.add(range);
    });
  }
}

void check_call(const Call& call, const model::Interface& interface, DeviceId device) {
  check_inputs(call.inputs, interface.inputs, device);
  check_outputs(call, interface.outputs, device);
}

void place_results(Operation& operation, const Call& call, const std::vector<model::TensorSpec>& specs,
                   std::span<const Dims> shapes, std::span<const Tensor> ready) {
  const auto is_ready = [&](std::size_t i) { return !ready.empty() && ready[i].storage; };
  bool needs_memory = false;
  std::vector<View> kept;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    Output& output = call.outputs[i];
    const model::TensorSpec& spec = specs[output.index];
    if (output.buffer) {
      output.result = {fit_into_buffer(output.buffer->view, shapes[i], spec), output.buffer->storage};
    } else if (is_ready(i)) {
      output.result = ready[i];
    } else if (output.is_kept) {
      kept.push_back(View::dense(nullptr, operation.device().id(), spec.type, shapes[i]));
    } else if (call.allocate) {
      output.result = {View::dense(nullptr, call.output_device, spec.type, shapes[i]), nullptr};
      needs_memory = true;
    } else {
      output.result = operation.create(call.output_device, spec.type, shapes[i]);
    }
  }
  if (needs_memory) call.allocate({call.outputs.begin(), std::ranges::find(call.outputs, true, &Output::is_kept)});
  if (kept.empty()) return;
  std::vector<Tensor> tensors = operation.create_together(kept);
  for (std::size_t i = 0, next = 0; i < shapes.size(); ++i) {
    if (call.outputs[i].is_kept && !is_ready(i)) call.outputs[i].result = std::move(tensors[next++]);
  }
}

}  // namespace zerobind
