#include "capi/calls.hpp"

namespace zerobind::capi {
namespace {

Tensor read_tensor(const zb_tensor* tensor, const DLTensor* array, const zb_call& call) {
  if ((tensor == nullptr) == (array == nullptr)) fail(Fault::input, "expected either a tensor or an array");
  if (tensor != nullptr) return tensor->tensor;
  return {View::from_dlpack(*array), nullptr, false, (call.flags & ZB_CALL_TRUST_ARRAYS) == 0};
}

void report_shapes(std::span<const Output> outputs, zb_output* reports) {
  for (const Output& output : outputs) {
    const View& view = output.result.view;
    reports->type = traits(view.type).dlpack;
    reports->rank = static_cast<std::int32_t>(view.shape.size());
    std::ranges::copy(view.shape, reports->shape);
    ++reports;
  }
}

void allocate_with_caller(const zb_call& call, std::span<Output> outputs) {
  report_shapes(outputs, call.outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].buffer) call.outputs[i].data = outputs[i].result.view.data;
  }
  if (call.allocate(call.allocate_context, call.outputs, outputs.size()) != 0) {
    fail(Fault::out_of_memory, "the caller's allocator could not make the outputs");
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].buffer || outputs[i].result.storage) continue;
    View& view = outputs[i].result.view;
    view.data = static_cast<std::byte*>(call.outputs[i].data);
    if (view.data == nullptr && view.bytes() > 0) fail(Fault::other, "the caller's allocator left an output NULL");
  }
}

}  // namespace

model::Pairs read_pairs(const zb_pair* pairs, std::size_t count, const char* name) {
  model::Pairs result;
  for (const zb_pair& pair : items(pairs, count, name)) {
    result.emplace_back(&required(pair.key, "a key"), &required(pair.value, "a value"));
  }
  return result;
}

void perform(const model::Interface& interface, Device& device, TransferCounts& counts, const zb_call* call,
             const Run& run) {
  const zb_call given = read_sized(call, "call");
  const Owner hold = adopt(given.hold);

  std::vector<Input> inputs;
  inputs.reserve(given.input_count);
  for (const zb_input& input : items(given.inputs, given.input_count, "call.inputs")) {
    inputs.emplace_back(input.index, about("input", spec_at(interface.inputs, input.index, "input"),
                                           [&] { return read_tensor(input.tensor, input.array, given); }));
  }
  std::vector<Output> outputs;
  outputs.reserve(given.output_count);
  for (zb_output& output : items(given.outputs, given.output_count, "call.outputs")) {
    output.result = nullptr;
    outputs.emplace_back().index = output.index;
    if (output.tensor == nullptr && output.array == nullptr) continue;
    outputs.back().buffer = about("output", spec_at(interface.outputs, output.index, "output"),
                                  [&] { return read_tensor(output.tensor, output.array, given); });
  }
  Call core{inputs, outputs, (given.flags & ZB_CALL_HOST_OUTPUTS) != 0 ? kHost : device.id(), nullptr};
  if (given.allocate != nullptr) core.allocate = [&](std::span<Output> all) { allocate_with_caller(given, all); };
  core.keeps_large_outputs = (given.flags & ZB_CALL_KEEP_LARGE_OUTPUTS) != 0 && device.id().is_host();
  // Made first, because nothing may fail once a state has moved on.
  std::vector<std::unique_ptr<zb_tensor>> handles;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool views_buffer = given.outputs[i].tensor != nullptr && (given.flags & ZB_CALL_VIEW_BUFFERS) != 0;
    if (outputs[i].buffer ? !views_buffer : given.allocate != nullptr && !core.keeps_large_outputs) continue;
    handles.resize(outputs.size());
    handles[i] = std::make_unique<zb_tensor>();
  }
  making_room([&] {
    for (Output& output : outputs) output.result.storage.reset();
    Operation operation(device, given.stream, counts);
    if (hold.use_count() > 0) operation.hold(hold);
    for (void* other : items(given.other_streams, given.other_stream_count, "call.other_streams"))
      operation.join(other);
    run(operation, core);
  });
  report_shapes(outputs, given.outputs);
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (!handles[i] || !outputs[i].result.storage) continue;
    handles[i]->set(std::move(outputs[i].result));
    given.outputs[i].result = handles[i].release();
  }
}

}  // namespace zerobind::capi
