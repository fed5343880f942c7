#include "call.hpp"

#include <algorithm>

#include "tensor.hpp"

namespace zerobind::python {
namespace {

// 0 and 1 both name the legacy stream.
void* canonical(void* stream) { return reinterpret_cast<std::uintptr_t>(stream) == 1 ? nullptr : stream; }

std::span<const std::int64_t> shape_of(const zb_output& output) {
  return {output.shape, static_cast<std::size_t>(output.rank)};
}

}  // namespace

void Call::request(std::size_t output) {
  outputs_.emplace_back().index = output;
  results_.emplace_back();
}

void Call::request_all() {
  outputs_.reserve(info_.output_count);
  results_.reserve(info_.output_count);
  for (std::size_t output = 0; output < info_.output_count; ++output) request(output);
}

void Call::read_arguments(const nb::tuple& arguments, nb::handle keywords) {
  static const nb::handle out_keyword = intern("out");
  static const nb::handle stream_keyword = intern("stream");
  inputs_.reserve(info_.input_count);
  const std::size_t most = positional_ ? positional_->size() : info_.input_count;
  if (arguments.size() == 1 && Framework::is_mapping(arguments[0])) {
    read_mapping(arguments[0]);
  } else if (arguments.size() <= most) {
    for (std::size_t i = 0; i < arguments.size(); ++i) add_input(positional_ ? (*positional_)[i] : i, arguments[i]);
  } else {
    raise(ZB_INPUT_ERROR,
          "expected at most " + std::to_string(most) + " inputs, got " + std::to_string(arguments.size()));
  }
  if (!keywords.is_valid()) return;
  nb::handle out = Py_None;
  for (const auto [name, value] : nb::borrow<nb::dict>(keywords)) {
    if (name.equal(out_keyword)) {
      out = value;
    } else if (name.equal(stream_keyword)) {
      set_stream(value);
    } else {
      add_input(callee_.input_index(name), value);
    }
  }
  set_buffers(out);
}

void Call::read_mapping(nb::handle inputs) {
  inputs_.reserve(info_.input_count);
  const nb::handle dict_type = reinterpret_cast<PyObject*>(&PyDict_Type);
  const auto plain = nb::borrow<nb::dict>(inputs.type().is(dict_type) ? nb::borrow(inputs) : dict_type(inputs));
  for (const auto [name, value] : plain) add_input(callee_.input_index(name), value);
}

void Call::add_input(std::size_t index, nb::handle value) {
  if (value.is_none()) return;
  const zb_tensor_spec& spec = info_.inputs[index];
  Array& array = arrays_.emplace_front();
  about("input", spec.name, [&] { read_array(value, spec.type, array); });
  inputs_.push_back({index, array.tensor, array.borrowed()});
  if (first_framework_ == nullptr) first_framework_ = array.framework;
  if (!is_on_gpu(array.view.device)) return;
  if (gpu_framework_ == nullptr) gpu_framework_ = array.framework;
  note_stream(*array.framework, &array);
}

void Call::set_buffers(nb::handle out) {
  if (out.is_none()) return;
  if (!Framework::is_mapping(out)) {
    if (outputs_.size() != 1) raise(ZB_INPUT_ERROR, "out: there are several outputs, so expected {name: buffer}");
    return set_buffer(0, out);
  }
  for (const nb::handle item : out.attr("items")()) {
    const auto output = std::ranges::find(outputs_, callee_.output_index(item[0]), &zb_output::index);
    if (output == outputs_.end()) {
      raise(ZB_INPUT_ERROR, nb::str("out: {!r} is not an output of this call").format(item[0]).c_str());
    }
    set_buffer(static_cast<std::size_t>(output - outputs_.begin()), item[1]);
  }
}

void Call::set_buffer(std::size_t position, nb::handle value) {
  zb_output& output = outputs_[position];
  Array& array = arrays_.emplace_front();
  about("output", info_.outputs[output.index].name, [&] {
    Framework* framework = Framework::of(value);
    if (framework == nullptr) {
      raise(ZB_INPUT_ERROR, std::string("expected an array to write to, got ") + nb::inst_name(value).c_str());
    }
    framework->read(value, array);
    framework->check_writable(array);
  });
  output.tensor = array.tensor;
  output.array = array.borrowed();
  results_[position] = {nb::borrow(value), &array};
  if (is_on_gpu(array.view.device)) note_stream(*array.framework, &array);
}

void Call::set_stream(nb::handle stream) {
  if (stream.is_none()) return;
  void* handle = canonical(stream_handle(stream));
  std::erase(streams_, handle);
  streams_.insert(streams_.begin(), handle);
}

void Call::note_stream(Framework& framework, const Array* array) {
  if (is_on_gpu(info_.device)) note_stream(framework.stream(info_.device.device_id, array));
}

void Call::note_stream(std::optional<void*> stream) {
  if (stream && std::ranges::find(streams_, canonical(*stream)) == streams_.end())
    streams_.push_back(canonical(*stream));
}

void Call::note_source(Framework* framework, bool on_gpu, std::optional<void*> stream) {
  if (first_framework_ == nullptr) first_framework_ = framework;
  if (!on_gpu || (framework != nullptr && framework == gpu_framework_)) return;
  if (gpu_framework_ == nullptr) gpu_framework_ = framework;
  const auto current = framework != nullptr ? framework->stream(info_.device.device_id, nullptr) : std::nullopt;
  note_stream(current ? current : stream);
}

nb::object Call::hold_arrays() const {
  nb::list held;
  for (const Array& array : arrays_) held.append(array.object);
  return held;
}

int Call::allocate(void* self, zb_output* outputs, std::size_t count) noexcept {
  Call& call = *static_cast<Call*>(self);
  const nb::gil_scoped_acquire acquired;
  try {
    for (std::size_t i = 0; i < count; ++i) {
      if (call.results_[i].buffer != nullptr || outputs[i].data != nullptr) continue;
      call.results_[i].value =
          call.output_framework_->allocate(call.info_.device, outputs[i].type, shape_of(outputs[i]), outputs[i].data);
    }
    call.allocation_failure_ = nullptr;
    return 0;
  } catch (...) {
    call.allocation_failure_ = std::current_exception();
    return -1;
  }
}

nb::object Call::perform(Framework* framework, const std::function<zb_status(const zb_call*)>& run) {
  output_framework_ = framework != nullptr ? framework : input_framework();
  if (output_framework_ == nullptr) output_framework_ = &Framework::named("numpy");
  if (output_framework_ != gpu_framework_) note_stream(*output_framework_, nullptr);
  zb_call call{};
  call.size = sizeof call;
  call.inputs = inputs_.data();
  call.input_count = inputs_.size();
  call.outputs = outputs_.data();
  call.output_count = outputs_.size();
  call.flags = ZB_CALL_TRUST_ARRAYS | (output_framework_->is_host_only() ? ZB_CALL_HOST_OUTPUTS : 0U) |
               (output_framework_->adopts_host_tensors() ? ZB_CALL_KEEP_LARGE_OUTPUTS : 0U);
  call.allocate = output_framework_->allocates() ? allocate : nullptr;
  call.allocate_context = this;
  if (!streams_.empty()) call.stream = streams_[0];
  if (streams_.size() > 1) {
    call.other_streams = &streams_[1];
    call.other_stream_count = streams_.size() - 1;
    // A framework reuses a dropped array's memory at once on the stream that allocated it.
    call.hold = own(hold_arrays());
  }
  zb_status status = ZB_OK;
  {
    const nb::gil_scoped_release released;
    status = run(&call);
  }
  if (allocation_failure_) {
    try {
      std::rethrow_exception(allocation_failure_);
    } catch (nb::python_error& error) {
      package_member("_errors", "raise_allocation_failure")(error.value());
    }
  }
  check(status);
  // All of them first, so that none leaks if a framework refuses one.
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].result != nullptr) results_[i].value = nb::cast(Tensor(outputs_[i].result));
  }
  nb::list values;
  for (std::size_t i = 0; i < outputs_.size(); ++i) values.append(finish(i));
  return values;
}

nb::object Call::finish(std::size_t position) {
  const auto& [value, buffer] = results_[position];
  if (buffer == nullptr) return outputs_[position].result != nullptr ? output_framework_->adopt(value) : value;
  const auto shape = shape_of(outputs_[position]);
  if (std::ranges::equal(shape, std::span(buffer->view.shape, static_cast<std::size_t>(buffer->view.ndim))))
    return value;
  if (buffer->tensor == nullptr) return package_member("_frameworks", "leading_part")(value, to_tuple(shape));
  return buffer->framework->adopt(nb::cast(nb::inst_ptr<Tensor>(buffer->object)->leading_part(shape)));
}

nb::object make_outputs(nb::handle positions, nb::handle values) {
  static const nb::handle outputs = forever(package_member("_outputs", "Outputs"));
  return outputs(positions, values);
}

}  // namespace zerobind::python
