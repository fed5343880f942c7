#pragma once

#include <forward_list>
#include <functional>
#include <vector>

#include "callee.hpp"

namespace zerobind::python {

// Gathers one call's Python arguments, and turns them into a zb_call and its results back into arrays.
class Call {
 public:
  // `positional` lists the inputs that may come by position, if not all of them.
  explicit Call(const Callee& callee, std::optional<std::span<const std::size_t>> positional = std::nullopt)
      : callee_(callee), info_(callee.info()), positional_(positional) {}

  // Outputs must be requested before buffers are set.
  void request(std::size_t output);
  void request_all();
  // Inputs by position, by name or in one mapping, and the keywords `out` and `stream`.
  void read_arguments(const nb::tuple& arguments, nb::handle keywords);
  void read_mapping(nb::handle inputs);
  void add_input(std::size_t index, nb::handle value);
  // For something else that the call reads. Without a framework, the call goes on its stream, if it has one.
  void note_source(Framework* framework, bool on_gpu, std::optional<void*> stream);
  void set_buffers(nb::handle out);
  void set_stream(nb::handle stream);

  // Returns a list. Outputs go to `framework`, or, if that is null, to the inputs'.
  nb::object perform(Framework* framework, const std::function<zb_status(const zb_call*)>& run);
  // The framework of the first GPU input, else of the first array. Null if there is none.
  Framework* input_framework() const { return gpu_framework_ != nullptr ? gpu_framework_ : first_framework_; }
  bool has_gpu_input() const { return gpu_framework_ != nullptr; }

 private:
  struct Result {
    nb::object value;  // the caller's buffer, or what was allocated
    const Array* buffer = nullptr;
  };

  void set_buffer(std::size_t position, nb::handle value);
  void note_stream(Framework& framework, const Array* array);
  void note_stream(std::optional<void*> stream);
  nb::object hold_arrays() const;
  static int allocate(void* self, zb_output* outputs, std::size_t count) noexcept;
  nb::object finish(std::size_t position);

  const Callee& callee_;
  const zb_model_info& info_;
  std::optional<std::span<const std::size_t>> positional_;
  std::forward_list<Array> arrays_;
  std::vector<zb_input> inputs_;
  std::vector<zb_output> outputs_;
  std::vector<Result> results_;
  Framework* first_framework_ = nullptr;
  Framework* gpu_framework_ = nullptr;
  Framework* output_framework_ = nullptr;
  // The first is the call's own. The rest are other frameworks' current streams.
  std::vector<void*> streams_;
  std::exception_ptr allocation_failure_;
};

// zerobind.Outputs
nb::object make_outputs(nb::handle positions, nb::handle values);

}  // namespace zerobind::python
