#include <numbers>

#include "fuse/nodes/rule.hpp"

namespace zerobind::fuse {
namespace {

using enum Function;

template <Function kFunction>
Value of_inputs(NodeCall& call) {
  return call.builder.apply(kFunction, call.inputs);
}

template <Function kFunction>
Value swapped(NodeCall& call) {
  return call(kFunction, call.input(1), call.input(0));
}

template <Function kFunction>
Value folded(NodeCall& call) {
  Value result = call.input();
  for (const Value* input : call.inputs.subspan(1)) result = call(kFunction, result, *input);
  return result;
}

Value attribute(const NodeCall& call, const char* name, float otherwise) {
  return call.number(call.node.attribute(name, otherwise));
}
Value inverted(const NodeCall& call, const Value& flag) { return call(equal, flag, call.number(0)); }

// A GPU would divide by zero and say nothing, so the divisor is one that the host has.
Value divide_integers(NodeCall& call) {
  if (std::ranges::count(call.integers(1), 0) > 0) fail(Fault::input, "an integer is divided by zero");
  return of_inputs<divide>(call);
}

Value raise(NodeCall& call) {
  const Value& x = call.input();
  const Value& exponent = call.input(1);
  if (exponent.is_array() && exponent.is_on_host() && exponent.shape.product() == 1 && exponent.rank() <= x.rank()) {
    if (real_in(exponent) == 2) return call(multiply, x, x);
    if (real_in(exponent) == 3) return call(multiply, call(multiply, x, x), x);
  }
  const auto wide = [&](const Value& value) { return call.builder.cast(value, ElementType::float32); };
  return call.builder.cast(call(power, wide(x), wide(exponent)), x.type());
}

Value clip(NodeCall& call) {
  Value result = call.input();
  const auto bound = [&](Function function, std::size_t port, const char* name, float sign) {
    // Without a bound, an infinity becomes the largest finite number.
    const ElementType type = result.type();
    const float largest =
        type == ElementType::float16 ? 65504 : (type == ElementType::bfloat16 ? 0x1.FEp127F : 0x1.FFFFFEp127F);
    if (call.has(port)) {
      result = call(function, result, call.builder.reshape(call.input(port), {}));
    } else if (is_real(type)) {
      result = call(function, result, attribute(call, name, sign * largest));
    }
  };
  bound(larger, 1, "min", -1);
  bound(smaller, 2, "max", 1);
  return result;
}

Value hard_sigmoid(const NodeCall& call, const Value& slope, const Value& middle) {
  const Value line = call(add, call(multiply, call.input(), slope), middle);
  return call(smaller, call(larger, line, call.number(0)), call.number(1));
}

Value below_zero(const NodeCall& call, const Value& then) {
  return call(choose, call(less, call.input(), call.number(0)), then, call.input());
}

Value gelu(NodeCall& call) {
  const Value& x = call.input();
  const auto times = [&](const Value& value, float factor) { return call(multiply, value, call.number(factor)); };
  constexpr float kRootOfHalf = std::numbers::sqrt2_v<float> / 2;
  constexpr float kRootOfTwoOverPi = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const Value step =
      call.node.attribute("approximate", std::string()) == "tanh"
          ? call(hyperbolic,
                 times(call(add, x, times(call(multiply, call(multiply, x, x), x), 0.044715F)), kRootOfTwoOverPi))
          : call(error_function, times(x, kRootOfHalf));
  return call(multiply, times(x, 0.5F), call(add, step, call.number(1)));
}

Value convert(NodeCall& call) {
  return call.builder.cast(call.input(),
                           call.has(1) ? call.input(1).type() : static_cast<ElementType>(call.integer("to", 0)));
}

constexpr auto kLazy = Rule::Kind::lazy;
constexpr auto kRules = std::to_array<Rule>({
    {"Add", "NN", "", kLazy, of_inputs<add>},
    {"Sub", "NN", "", kLazy, of_inputs<subtract>},
    {"Mul", "NN", "", kLazy, of_inputs<multiply>},
    {"Div", "RR", "", kLazy, of_inputs<divide>},
    {"Div", "Nh", "", kLazy, divide_integers},
    {"Neg", "N", "", kLazy, of_inputs<negate>},
    {"Abs", "N", "", kLazy, of_inputs<magnitude>},
    {"Sum", "R*", "", kLazy, folded<add>},
    {"Min", "N*", "", kLazy, folded<smaller>},
    {"Max", "N*", "", kLazy, folded<larger>},
    {"Pow", "RA", "", kLazy, raise},
    {"Sqrt", "R", "", kLazy, of_inputs<root>},
    {"Exp", "R", "", kLazy, of_inputs<exponential>},
    {"Log", "R", "", kLazy, of_inputs<logarithm>},
    {"Tanh", "R", "", kLazy, of_inputs<hyperbolic>},
    {"Erf", "R", "", kLazy, of_inputs<error_function>},
    {"Sin", "R", "", kLazy, of_inputs<sine>},
    {"Cos", "R", "", kLazy, of_inputs<cosine>},
    {"Floor", "R", "", kLazy, of_inputs<round_down>},
    {"Ceil", "R", "", kLazy, of_inputs<round_up>},
    {"Sigmoid", "R", "", kLazy, of_inputs<sigmoid>},
    {"Equal", "TT", "", kLazy, of_inputs<equal>},
    {"Less", "NN", "", kLazy, of_inputs<less>},
    {"LessOrEqual", "NN", "", kLazy, of_inputs<less_or_equal>},
    {"Greater", "NN", "", kLazy, swapped<less>},
    {"GreaterOrEqual", "NN", "", kLazy, swapped<less_or_equal>},
    {"IsNaN", "R", "", kLazy, of_inputs<is_nan>},
    {"And", "BB", "", kLazy, of_inputs<both>},
    {"Or", "BB", "", kLazy, of_inputs<either>},
    {"Not", "B", "", kLazy, [](NodeCall& call) { return inverted(call, call.input()); }},
    {"Where", "BTT", "", kLazy, of_inputs<choose>},
    {"Cast", "A", " to saturate round_mode ", kLazy, convert},
    {"CastLike", "AS", " saturate round_mode ", kLazy, convert},
    {"Clip", "N?NN", " min max ", kLazy, clip},
    {"Gelu", "R", " approximate ", kLazy, gelu},
    {"Reciprocal", "R", "", kLazy, [](NodeCall& call) { return call(divide, call.number(1), call.input()); }},
    {"Relu", "R", "", kLazy, [](NodeCall& call) { return call(larger, call.input(), call.number(0)); }},
    {"LeakyRelu", "R", " alpha ", kLazy,
     [](NodeCall& call) { return below_zero(call, call(multiply, call.input(), attribute(call, "alpha", 0.01F))); }},
    {"PRelu", "RR", "", kLazy, [](NodeCall& call) { return below_zero(call, of_inputs<multiply>(call)); }},
    {"HardSigmoid", "R", " alpha beta ", kLazy,
     [](NodeCall& call) { return hard_sigmoid(call, attribute(call, "alpha", 0.2F), attribute(call, "beta", 0.5F)); }},
    {"HardSwish", "R", "", kLazy,
     [](NodeCall&
            call) { return call(multiply, call.input(), hard_sigmoid(call, call.number(1.0F / 6), call.number(0.5F))); }},
});

}  // namespace

std::span<const Rule> arithmetic_rules() { return kRules; }

}  // namespace zerobind::fuse
