// Reductions, and the normalisations that are made of them. Those are computed in float32 for every type.
#include "fuse/nodes/rule.hpp"

namespace zerobind::fuse {
namespace {

using enum Function;

Value wide(const NodeCall& call, const Value& value) { return call.builder.cast(value, ElementType::float32); }
Value real(float number) { return host_number(ElementType::float32, number); }

// Makes the axes from `first` on into one.
Value as_rows(const NodeCall& call, Value value, std::size_t first) {
  return call.builder.reshape(
      value, with(part_of(value.shape, 0, first), {part_of(value.shape, first, value.rank()).product()}));
}

Value mean(const NodeCall& call, const Value& rows) {
  return call(divide, call.builder.reduce(sum, rows),
              host_number(rows.type(), static_cast<float>(from_end(rows.shape, 1))));
}

template <Function kFunction>
Value reduced(const NodeCall& call, const Value& rows) {
  return call.builder.reduce(kFunction, rows);
}

Value reduce_axes(const NodeCall& call, const std::vector<bool>& marked,
                  Value (*reduce)(const NodeCall&, const Value&)) {
  Value x = call.input();
  Dims kept;
  Dims moved;
  Dims shape;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    (marked[axis] ? moved : kept).push_back(static_cast<std::int64_t>(axis));
    if (!marked[axis] || call.integer("keepdims", 1) != 0) shape.push_back(marked[axis] ? 1 : x.shape[axis]);
  }
  if (const Dims order = with(kept, moved); order != natural_order(x.rank())) {
    call.builder.store_unless_simple(call.input());
    x = transposed(call.input(), order);
  }
  Value result = reduce(call, as_rows(call, std::move(x), kept.size()));
  return call.builder.reshape(result, shape);
}

template <Value (*kReduce)(const NodeCall&, const Value&)>
Value over_axes(NodeCall& call) {
  const Integers axes = call.integers(1, "axes");
  if (axes.empty() && call.integer("noop_with_empty_axes", 0) != 0) return call.input();
  auto marked = mark_axes(axes, call.input().rank());
  if (axes.empty()) marked.flip();
  return reduce_axes(call, marked, kReduce);
}

void expect_channels(const Value& x, std::size_t least_rank) {
  if (x.rank() < least_rank) fail(Fault::input, "expected at least ", least_rank, " axes, got shape ", x.shape);
}

Value global_mean(NodeCall& call) {
  expect_channels(call.input(), 3);
  auto marked = mark_axes({0, 1}, call.input().rank());
  marked.flip();
  return reduce_axes(call, marked, mean);
}

template <bool kTakesLogarithm>
Value softmax(NodeCall& call) {
  Value& x = call.input();
  const bool flattens = call.operator_set < 13;
  const std::size_t axis = axis_among(call.integer("axis", flattens ? 1 : -1), x.rank());
  const auto normalised = [&](const Value& rows) {
    const Value scores = wide(call, rows);
    const Value shifted = call(subtract, scores, call.builder.reduce(maximum, scores));
    const Value powers = call(exponential, shifted);
    const Value total = call.builder.reduce(sum, powers);
    return call.builder.cast(kTakesLogarithm ? call(subtract, shifted, call(logarithm, total))
                                             : call(multiply, powers, call(divide, real(1), total)),
                             x.type());
  };
  if (!flattens && axis + 1 != x.rank()) call.builder.store_unless_simple(x);
  if (flattens || axis + 1 == x.rank()) {
    Value result = normalised(as_rows(call, x, axis));
    return call.builder.reshape(result, x.shape);
  }
  Dims order = natural_order(x.rank());
  std::swap(order[axis], order[x.rank() - 1]);
  Value result = normalised(transposed(x, order));
  call.builder.store(result);
  return transposed(std::move(result), order);
}

Value inverse_deviation(const NodeCall& call, const Value& variance) {
  return call(divide, real(1), call(root, call(add, variance, real(call.node.attribute("epsilon", 1e-5F)))));
}

Value standardised(const NodeCall& call, std::size_t first_axis, bool is_centred) {
  Value rows = wide(call, as_rows(call, call.input(), first_axis));
  if (is_centred) rows = call(subtract, rows, mean(call, rows));
  return call(multiply, rows, inverse_deviation(call, mean(call, call(multiply, rows, rows))));
}

template <bool kIsCentred>
Value normalise_layer(NodeCall& call) {
  const Value& x = call.input();
  Value rows = standardised(call, axis_among(call.integer("axis", -1), x.rank()), kIsCentred);
  Value result = call(multiply, call.builder.reshape(rows, x.shape), wide(call, call.input(1)));
  if (call.has(2)) result = call(add, result, wide(call, call.input(2)));
  if (result.shape != x.shape) fail(Fault::input, "the scale or the bias does not suit shape ", x.shape);
  return call.builder.cast(result, x.type());
}

// To broadcast against a value of this rank.
Value for_each_channel(const NodeCall& call, std::size_t port, std::size_t rank) {
  return wide(call, call.builder.reshape(call.input(port), with({call.input().shape[1]}, filled(rank - 2, 1))));
}

Value normalise_instances(NodeCall& call) {
  const Value& x = call.input();
  expect_channels(x, 3);
  const Value scaled = call(multiply, standardised(call, 2, true), for_each_channel(call, 1, 3));
  Value result = call.builder.cast(call(add, scaled, for_each_channel(call, 2, 3)), x.type());
  return call.builder.reshape(result, x.shape);
}

Value normalise_batch(NodeCall& call) {
  const Value& x = call.input();
  expect_channels(x, 2);
  const auto at = [&](std::size_t port) { return for_each_channel(call, port, x.rank()); };
  const Value factor = call(multiply, at(1), inverse_deviation(call, at(4)));
  return call.builder.cast(call(add, call(multiply, call(subtract, wide(call, x), at(3)), factor), at(2)), x.type());
}

bool is_for_inference(const model::Node& node) {
  return node.attribute("training_mode", std::int64_t{0}) == 0 && node.attribute("spatial", std::int64_t{1}) == 1;
}

bool computes_in_float(const model::Node& node) { return node.attribute("stash_type", std::int64_t{1}) == 1; }

constexpr auto kReduction = Rule::Kind::reduction;
constexpr std::string_view kOfAxes = " axes keepdims noop_with_empty_axes ";
constexpr auto kRules = std::to_array<Rule>({
    {"ReduceMean", "R?H", kOfAxes, kReduction, over_axes<mean>},
    {"ReduceSum", "R?H", kOfAxes, kReduction, over_axes<reduced<sum>>},
    {"ReduceMax", "R?H", kOfAxes, kReduction, over_axes<reduced<maximum>>},
    {"GlobalAveragePool", "R", "", kReduction, global_mean},
    {"Softmax", "R", " axis ", kReduction, softmax<false>},
    {"LogSoftmax", "R", " axis ", kReduction, softmax<true>},
    {"LayerNormalization", "RR?R", " axis epsilon stash_type ", kReduction, normalise_layer<true>, computes_in_float},
    {"RMSNormalization", "RR", " axis epsilon stash_type ", kReduction, normalise_layer<false>, computes_in_float},
    {"InstanceNormalization", "RRR", " epsilon ", kReduction, normalise_instances},
    {"BatchNormalization", "RRRRR", " epsilon momentum spatial training_mode ", Rule::Kind::lazy, normalise_batch,
     is_for_inference},
});

}  // namespace

std::span<const Rule> reduction_rules() { return kRules; }

}  // namespace zerobind::fuse
