#pragma once

#include "state/step.hpp"

namespace zerobind::state {

struct Tokens {
  std::int64_t rows;
  std::int64_t old;
  std::int64_t added;
};

// Works out the mask, the positions and the flags that the caller left out, and keeps what the next step needs.
Tokens complete_decoder_inputs(Step& step);

// For a view on the operation's device, with two axes and dense rows.
void fill_with_ones(Operation& operation, const View& matrix);

}  // namespace zerobind::state
