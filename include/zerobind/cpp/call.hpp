#pragma once

#include <algorithm>
#include <cstring>

#include "zerobind/cpp/tensor.hpp"

namespace zb {

// It only borrows the name and the tensor.
struct Named {
  Named(const char* key, const Tensor& value) : name(key), tensor(&value) {}
  Named(const std::string& key, const Tensor& value) : Named(key.c_str(), value) {}

  const char* name;
  const Tensor* tensor;
};

struct CallOptions {
  // By default, all of a session's, or those that a state does not carry.
  List<const char*> outputs = {};
  // Memory of an output's shape, or flat with room for it. The result is the part that was written.
  List<Named> buffers = {};
  // By default, that of the first input that has one, else the legacy stream.
  std::optional<void*> stream = std::nullopt;
};

// A call's results, by name or position. Move one out to keep it.
class Outputs {
 public:
  Outputs(std::vector<std::string> names, std::vector<Tensor> tensors)
      : names_(std::move(names)), tensors_(std::move(tensors)) {}

  const std::vector<std::string>& names() const { return names_; }
  size_t size() const { return tensors_.size(); }
  auto begin() { return tensors_.begin(); }
  auto end() { return tensors_.end(); }
  Tensor& operator[](size_t position) { return tensors_.at(position); }

  Tensor& operator[](std::string_view name) {
    const auto found = std::ranges::find(names_, name);
    if (found == names_.end()) throw InputError("this call has no output '" + std::string(name) + "'");
    return tensors_[static_cast<size_t>(found - names_.begin())];
  }

  // As the inputs or the initial state of another model.
  std::vector<Named> named() const {
    std::vector<Named> all;
    all.reserve(size());
    for (size_t i = 0; i < size(); ++i) all.emplace_back(names_[i], tensors_[i]);
    return all;
  }

 private:
  std::vector<std::string> names_;
  std::vector<Tensor> tensors_;
};

namespace detail {

class Call {
 public:
  Call(const zb_model_info& info, List<Named> inputs, std::optional<void*> stream) : info_(info), stream_(stream) {
    inputs_.reserve(inputs.size());
    for (const auto& [name, tensor] : inputs) {
      inputs_.push_back(
          {find({info.inputs, info.input_count}, zb_find_input, name, inputs_.size()), tensor->handle(), nullptr});
      note_stream(tensor->stream());
    }
  }

  void note_stream(std::optional<void*> stream) { stream_ = stream_ ? stream_ : stream; }
  void request(size_t output) { outputs_.emplace_back().index = output; }
  void request(const char* name) { request(output_index(name)); }

  // It requests the output too, if that has not been done.
  void write_into(Named buffer) {
    const size_t index = output_index(buffer.name);
    if (std::ranges::count(outputs_, index, &zb_output::index) == 0) request(index);
    alive(buffer.tensor->handle());
    std::ranges::find(outputs_, index, &zb_output::index)->tensor = buffer.tensor->handle();
    note_stream(buffer.tensor->stream());
  }

  template <class Run>
  void perform(Run run, uint32_t flags = 0) {
    const zb_call call{sizeof call,
                       inputs_.data(),
                       inputs_.size(),
                       outputs_.data(),
                       outputs_.size(),
                       flags,
                       stream_.value_or(nullptr),
                       nullptr,
                       0,
                       {},
                       nullptr,
                       nullptr};
    check(run(&call));
  }

  template <class Run>
  Outputs results(Run run) {
    std::vector<std::string> names;
    std::vector<Tensor> tensors(outputs_.size());
    names.reserve(outputs_.size());
    for (const zb_output& output : outputs_) names.emplace_back(info_.outputs[output.index].name);
    perform(run, ZB_CALL_VIEW_BUFFERS);
    for (size_t i = 0; i < outputs_.size(); ++i) tensors[i] = Tensor(outputs_[i].result);
    return {std::move(names), std::move(tensors)};
  }

 private:
  // Names mostly come in the model's order, which spares a search.
  size_t find(std::span<const zb_tensor_spec> specs, decltype(&zb_find_input) search, const char* name,
              size_t guess) const {
    const bool is_right = name != nullptr && guess < specs.size() && std::strcmp(specs[guess].name, name) == 0;
    return is_right ? guess : get<size_t>(search, &info_, name);
  }

  size_t output_index(const char* name) const {
    return find({info_.outputs, info_.output_count}, zb_find_output, name, outputs_.size());
  }

  const zb_model_info& info_;
  std::optional<void*> stream_;
  std::vector<zb_input> inputs_;
  std::vector<zb_output> outputs_;
};

// The calls that sessions and states share.
template <class Self>
class Runnable {
 public:
  Outputs run(List<Named> inputs = {}, const CallOptions& options = {}) {
    Call call(self().info(), inputs, options.stream);
    for (const char* name : options.outputs) call.request(name);
    if (options.outputs.empty()) self().request_usual_outputs(call);
    for (const Named buffer : options.buffers) call.write_into(buffer);
    return call.results([&](const zb_call* c) { return self().perform(c); });
  }

  // Makes only these outputs, in your memory.
  void run_into(List<Named> inputs, List<Named> buffers, std::optional<void*> stream = std::nullopt) {
    Call call(self().info(), inputs, stream);
    for (const Named buffer : buffers) call.write_into(buffer);
    call.perform([&](const zb_call* c) { return self().perform(c); });
  }

 private:
  friend Self;
  Runnable() = default;
  Self& self() { return static_cast<Self&>(*this); }
};

}  // namespace detail
}  // namespace zb
