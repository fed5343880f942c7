#include "callee.hpp"

namespace zerobind::python {
namespace {

nb::dict positions_of(std::span<const zb_tensor_spec> specs) {
  nb::dict positions;
  for (std::size_t i = 0; i < specs.size(); ++i) positions[specs[i].name] = i;
  return positions;
}

std::size_t look_up(const nb::dict& positions, nb::handle name, const char* role) {
  if (PyObject* found = PyDict_GetItem(positions.ptr(), name.ptr())) return PyLong_AsSize_t(found);
  raise(ZB_INPUT_ERROR, nb::str("the model has no {} {!r}; it has {}").format(role, name, positions.keys()).c_str());
}

}  // namespace

void Callee::describe(const zb_model_info& info, nb::handle output_type) {
  info_ = &info;
  input_positions_ = positions_of({info.inputs, info.input_count});
  output_positions_ = positions_of({info.outputs, info.output_count});
  if (!output_type.is_none()) output_framework_ = &Framework::named(nb::cast<const char*>(output_type));
}

std::size_t Callee::input_index(nb::handle name) const { return look_up(input_positions_, name, "input"); }
std::size_t Callee::output_index(nb::handle name) const { return look_up(output_positions_, name, "output"); }

const char* Callee::type_of(nb::handle name) const {
  if (input_positions_.contains(name)) return type_name(info().inputs[input_index(name)].type);
  return output_positions_.contains(name) ? type_name(info().outputs[output_index(name)].type) : nullptr;
}

}  // namespace zerobind::python
