#pragma once

#include "framework.hpp"

namespace zerobind::python {

// Something with named inputs and outputs that a Call can be made on.
class Callee {
 public:
  const zb_model_info& info() const { return *info_; }
  // Null unless output_type= was given.
  Framework* output_framework() const { return output_framework_; }
  std::size_t input_index(nb::handle name) const;
  std::size_t output_index(nb::handle name) const;
  // The element type of the input or output with this name. Null if there is none.
  const char* type_of(nb::handle name) const;
  // Maps each output's name to its position.
  const nb::dict& output_positions() const { return output_positions_; }

 protected:
  void describe(const zb_model_info& info, nb::handle output_type);

 private:
  const zb_model_info* info_ = nullptr;
  Framework* output_framework_ = nullptr;
  nb::dict input_positions_;
  nb::dict output_positions_;
};

// The body of a tp_call slot, which spares a method's dispatch on each call.
template <class Self, nb::object (*kCall)(Self&, const nb::tuple&, nb::handle)>
PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords) noexcept {
  try {
    if (!nb::inst_ready(self)) raise(ZB_ERROR, "this object was never opened");
    return kCall(*nb::inst_ptr<Self>(self), nb::borrow<nb::tuple>(arguments), keywords).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
  return nullptr;
}

}  // namespace zerobind::python
