// One time step of an LSTM, GRU or RNN, by ONNX's equations.
#pragma once

#include "device/portable.cuh"

namespace zerobind::fuse {

struct Activation {
  enum Kind {
    sigmoid,
    hyperbolic,
    leaky,
    thresholded,
    elu,
    affine,
    scaled_hyperbolic,
    hard_sigmoid,
    softsign,
    softplus
  };

  Kind kind;
  float alpha;
  float beta;

  template <class Real>
  Real operator()(Real x) const {
    switch (kind) {
      case sigmoid:
        return 1 / (1 + exp(-x));
      case hyperbolic:
        return tanh(x);
      case leaky:
        return x < 0 ? (alpha == 0 ? 0 : alpha * x) : x;
      case thresholded:
        return x > alpha ? x : 0;
      case elu:
        return x < 0 ? alpha * expm1(x) : x;
      case affine:
        return alpha * x + beta;
      case scaled_hyperbolic:
        return alpha * tanh(beta * x);
      case hard_sigmoid:
        return fmin(fmax(alpha * x + beta, Real{0}), Real{1});
      case softsign:
        return x / (1 + fabs(x));
      default:
        return fmax(x, Real{0}) + log1p(exp(-fabs(x)));
    }
  }
};

struct Cell {
  static constexpr int kPlain = 1;
  static constexpr int kGru = 3;
  static constexpr int kLstm = 4;

  int gates;
  float clip;
  bool first_is_reversed;
  bool couples_input_and_forget;
  bool is_linear_before_reset;
  Activation activations[2][3];  // by direction
};

// A pointer may be null where ONNX has a default, which is zero.
template <class Element, class Real>
struct RecurrentStep {
  static constexpr const char* kFile = "fuse/recurrent_step.cuh";

  // (unit, row, direction), or, if `multiplies`, (lane, unit, row and direction).
  Extent extent;
  Cell cell;
  // A warp works out each unit's products itself, where they are too small to be worth a call of cuBLAS.
  bool multiplies;
  // A GRU that resets before its product takes two launches. The first only writes `reset_hidden`.
  bool only_resets;
  unsigned step, steps, units, directions, features;
  struct Strides {
    Offset time, direction, row;
  } x_rows, states, y_strides;

  const Element* x;
  const Element* w;
  const Element* r;
  const Element* bias;
  const Element* peepholes;
  const int* lengths;
  const Real* from_x;       // [x's rows, direction, gate, unit]; if null, the warp works it out
  const Real* from_hidden;  // [direction, row, gate, unit]
  const Element* hidden;
  const Element* memory;
  Element* reset_hidden;
  Element* next_hidden;
  Element* next_memory;
  Element* y;

  static Real load(const Element* values, Offset at) { return values != nullptr ? Real(values[at]) : 0; }

  // Adds the product of the unit's row of each gate with a vector.
  void multiply(Real (&sums)[4], const Element* matrix, const Element* vector, unsigned width, int first_gate,
                int end_gate, unsigned lane) const {
#pragma unroll 4
    for (unsigned i = lane; i < width; i += kWarp) {
      const Real value = Real(vector[i]);
#pragma unroll
      for (int gate = 0; gate < 4; ++gate) {
        if (gate >= first_gate && gate < end_gate) sums[gate] += value * Real(matrix[Size(gate) * units * width + i]);
      }
    }
  }

  Real activate(unsigned direction, int which, Real value) const {
    return cell.activations[direction][which](value > cell.clip ? cell.clip
                                                                : (value < -cell.clip ? -cell.clip : value));
  }

  void operator()(unsigned first, unsigned second, unsigned third) const {
    const unsigned lane = multiplies ? first : 0;
    const unsigned unit = multiplies ? second : first;
    const unsigned row = multiplies ? third / directions : second;
    const unsigned direction = multiplies ? third % directions : third;
    const unsigned time = direction == 1 || cell.first_is_reversed ? steps - 1 - step : step;
    const Offset width = Offset{cell.gates} * units;
    const Offset x_row = time * x_rows.time + row * x_rows.row;
    const Offset state_row = direction * states.direction + row * states.row;

    Real by_x[4] = {};
    Real by_hidden[4] = {};
    if (multiplies) {
      const Offset matrix_row = direction * width + unit;
      const int plain_gates = reset_hidden != nullptr ? 2 : cell.gates;
      if (from_x == nullptr)
        multiply(by_x, w + matrix_row * features, x + x_row * features, features, 0, cell.gates, lane);
      if (hidden != nullptr)
        multiply(by_hidden, r + matrix_row * units, hidden + state_row, units, 0, plain_gates, lane);
      if (reset_hidden != nullptr && !only_resets) {
        multiply(by_hidden, r + matrix_row * units, reset_hidden + state_row, units, 2, 3, lane);
      }
#pragma unroll
      for (int gate = 0; gate < 4; ++gate) {
        for (unsigned other = kWarp / 2; other > 0; other /= 2) {
          by_x[gate] += __shfl_xor_sync(~0U, by_x[gate], other);
          by_hidden[gate] += __shfl_xor_sync(~0U, by_hidden[gate], other);
        }
      }
      if (lane != 0) return;
    }
#pragma unroll
    for (int gate = 0; gate < 4; ++gate) {
      if (gate >= cell.gates) continue;
      const Offset at = Offset{gate} * units + unit;
      if (from_x != nullptr) by_x[gate] = from_x[(x_row * directions + direction) * width + at];
      if (from_hidden != nullptr) by_hidden[gate] = from_hidden[(Offset{direction} * extent.y + row) * width + at];
      by_x[gate] += load(bias, 2 * direction * width + at);
      by_hidden[gate] += load(bias, (2 * direction + 1) * width + at);
    }
    finish(by_x, by_hidden, direction, row, unit, time, state_row + unit);
  }

  void finish(const Real (&by_x)[4], const Real (&by_hidden)[4], unsigned direction, unsigned row, unsigned unit,
              unsigned time, Offset at) const {
    const auto sum = [&](int gate) { return by_x[gate] + by_hidden[gate]; };
    const Real old_hidden = load(hidden, at);
    const Real old_memory = load(memory, at);
    Real new_hidden = 0;
    Real new_memory = 0;
    if (cell.gates == Cell::kLstm) {
      const auto peep = [&](int gate, Real seen) {
        return peepholes != nullptr ? seen * load(peepholes, (Offset{direction} * 3 + gate) * units + unit) : 0;
      };
      const Real input = activate(direction, 0, sum(0) + peep(0, old_memory));
      const Real forget =
          cell.couples_input_and_forget ? 1 - input : activate(direction, 0, sum(2) + peep(2, old_memory));
      new_memory = forget * old_memory + input * activate(direction, 1, sum(3));
      new_hidden = activate(direction, 0, sum(1) + peep(1, new_memory)) * cell.activations[direction][2](new_memory);
    } else if (cell.gates == Cell::kGru) {
      const Real reset = activate(direction, 0, sum(1));
      if (only_resets) {
        reset_hidden[at] = Element(reset * old_hidden);
        return;
      }
      const Real update = activate(direction, 0, sum(0));
      const Real candidate = activate(direction, 1, by_x[2] + (cell.is_linear_before_reset ? reset : 1) * by_hidden[2]);
      new_hidden = (1 - update) * candidate + update * old_hidden;
    } else {
      new_hidden = activate(direction, 0, sum(0));
    }
    // Past its length a row keeps its state, and one of length 0 ends as zeros, as in ORT.
    const unsigned length = lengths != nullptr ? static_cast<unsigned>(lengths[row]) : steps;
    const auto choose = [&](Real active, Real idle) {
      return Element(time < length ? active : (length > 0 ? idle : 0));
    };
    next_hidden[at] = choose(new_hidden, old_hidden);
    if (next_memory != nullptr) next_memory[at] = choose(new_memory, old_memory);
    if (y != nullptr)
      y[time * y_strides.time + direction * y_strides.direction + row * y_strides.row + unit] = choose(new_hidden, 0);
  }
};

}  // namespace zerobind::fuse
