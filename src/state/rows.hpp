#pragma once

#include <map>

#include "state/plan.hpp"
#include "state/slot.hpp"

namespace zerobind::state {

// The caller's word on which axis counts rows. A negative axis counts from the last.
struct BatchAxes {
  std::optional<std::int64_t> of_all;
  // By input. Nothing for one that has no rows.
  std::map<std::size_t, std::optional<std::int64_t>> of_one;
};

// Keeps the listed rows of every slot, or, for booleans, the true ones. Rows on a GPU are read back, to be checked.
void select_rows(Operation& operation, const model::Interface& interface, const Plan& plan, const BatchAxes& axes,
                 const Tensor& rows, Slots& slots);

}  // namespace zerobind::state
