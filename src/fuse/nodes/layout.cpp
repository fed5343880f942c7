// Operators that move elements or describe shapes, and compute nothing.
#include <cmath>
#include <numeric>

#include "fuse/nodes/rule.hpp"
#include "fuse/plan/indexing.hpp"

namespace zerobind::fuse {
namespace {

Value same(NodeCall& call) { return call.input(); }

// Ready to be viewed in any way.
const Value& simple_input(const NodeCall& call) {
  call.builder.store_unless_simple(call.input());
  return call.input();
}

Dims shape_input(const NodeCall& call, std::size_t port) {
  const Dims shape(call.integers(port));
  check_shape(shape, ElementType::int64);
  return shape;
}

Value reshape(NodeCall& call) {
  Value& x = call.input();
  Dims shape(call.integers(1));
  for (std::size_t axis = 0; axis < shape.size() && call.integer("allowzero", 0) == 0; ++axis) {
    if (shape[axis] == 0) shape[axis] = x.shape[axis_among(static_cast<std::int64_t>(axis), x.rank())];
  }
  if (auto* open = std::find(shape.data(), shape.data() + shape.size(), -1); open != shape.end()) {
    *open = 1;
    check_shape(shape, x.type());
    // With no elements, the sizes that are not 0 settle it.
    const auto nonzero = [](const Dims& sizes) {
      return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1},
                             [](auto all, auto size) { return size == 0 ? all : all * size; });
    };
    *open = shape.product() == 0 ? nonzero(x.shape) / nonzero(shape) : x.shape.product() / shape.product();
  }
  return call.builder.reshape(x, shape);
}

Value flatten(NodeCall& call) {
  Value& x = call.input();
  const std::int64_t given = call.integer("axis", 1);
  const std::size_t axis = given == std::ssize(x.shape) ? x.rank() : axis_among(given, x.rank());
  return call.builder.reshape(x, {part_of(x.shape, 0, axis).product(), part_of(x.shape, axis, x.rank()).product()});
}

Value squeeze(NodeCall& call) {
  Value& x = call.input();
  const Integers axes = call.integers(1, "axes");
  const auto marked = mark_axes(axes, x.rank());
  Dims shape;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (marked[axis] && x.shape[axis] != 1)
      fail(Fault::input, "axis ", axis, " of shape ", x.shape, " cannot be squeezed");
    if (axes.empty() ? x.shape[axis] != 1 : !marked[axis]) shape.push_back(x.shape[axis]);
  }
  return call.builder.reshape(x, shape);
}

Value unsqueeze(NodeCall& call) {
  Value& x = call.input();
  const Integers axes = call.integers(1, "axes");
  const auto marked = mark_axes(axes, x.rank() + axes.size());
  if (std::ranges::count(marked, true) != std::ssize(axes)) fail(Fault::input, "axes ", join(axes), " repeat");
  Dims shape;
  for (std::size_t old = 0; const bool is_new : marked) shape.push_back(is_new ? 1 : x.shape[old++]);
  return call.builder.reshape(x, shape);
}

Value transpose(NodeCall& call) {
  const Value& x = simple_input(call);
  const Dims natural = natural_order(x.rank());
  const Dims order(call.node.attribute(
      "perm", Integers(std::reverse_iterator(natural.end()), std::reverse_iterator(natural.begin()))));
  if (!std::ranges::is_permutation(order, natural))
    fail(Fault::input, order, " is not an order of the axes of ", x.shape);
  return transposed(x, order);
}

Value expand(NodeCall& call) {
  const Dims shape = broadcast_shapes(call.input().shape, shape_input(call, 1));
  return shape == call.input().shape ? call.input() : broadcast(simple_input(call), shape);
}

Value tile(NodeCall& call) {
  Value result = simple_input(call);
  const Dims repeats = shape_input(call, 1);
  if (repeats.size() != result.rank()) fail(Fault::input, "repeats of ", repeats, " do not suit shape ", result.shape);
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    Dims shape = result.shape;
    const auto with_copies = [&](std::int64_t count) {
      return with(with(part_of(shape, 0, axis), {count}), part_of(shape, axis, shape.size()));
    };
    if (repeats[axis] == 1) continue;
    check_shape(with_copies(repeats[axis]), result.type());
    result = broadcast(call.builder.reshape(result, with_copies(1)), with_copies(repeats[axis]));
    shape[axis] *= repeats[axis];
    result = call.builder.reshape(result, shape);
  }
  return result;
}

Value slice(NodeCall& call) {
  Value result = simple_input(call);
  const Integers starts = call.integers(1, "starts");
  const Integers ends = call.integers(2, "ends");
  Integers axes = call.integers(3, "axes");
  const Integers steps = call.has(4) ? call.integers(4) : Integers(starts.size(), 1);
  while (!call.has(3) && !call.node.attributes.contains("axes") && axes.size() < starts.size())
    axes.push_back(std::ssize(axes));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size() ||
      std::ranges::count(steps, 0) > 0 ||
      std::ranges::count(mark_axes(axes, result.rank()), true) != std::ssize(axes)) {
    fail(Fault::input, "expected a start, an end and a step other than 0 for each axis, once");
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::size_t axis = axis_among(axes[i], result.rank());
    const std::int64_t size = result.shape[axis];
    if (size == 0) continue;
    const std::int64_t step = std::clamp(steps[i], -size, size);
    const std::int64_t back = step < 0 ? 1 : 0;
    const auto place = [&](std::int64_t at, std::int64_t least) {
      return std::clamp(at < 0 ? at + size : at, least, size - back);
    };
    const std::int64_t start = place(starts[i], 0);
    // ORT reads the largest integer as "to the end" in either direction.
    const std::int64_t end =
        place(back == 1 && (ends[i] == INT64_MAX || ends[i] == INT32_MAX) ? -size - 1 : ends[i], -back);
    result = sliced(std::move(result), axis, start,
                    std::max<std::int64_t>((end - start + step + 2 * back - 1) / step, 0), step);
  }
  return result;
}

Value split(NodeCall& call) {
  const Value& x = simple_input(call);
  const std::size_t axis = axis_among(call.integer("axis", 0), x.rank());
  const std::int64_t size = x.shape[axis];
  const std::int64_t count = std::ssize(call.node.outputs);
  Integers sizes = call.integers(1, "split");
  if (sizes.empty()) {
    sizes.assign(call.node.outputs.size(), (size + count - 1) / count);
    if (call.integer("num_outputs", 0) == count) sizes.back() = size - sizes[0] * (count - 1);
  }
  std::int64_t start = 0;
  for (const std::int64_t part : sizes) {
    if (part < 0 || part > size - start) break;
    call.more_outputs.push_back(sliced(x, axis, start, part));
    start += part;
  }
  if (start != size || std::ssize(sizes) != count || std::ssize(call.more_outputs) != count) {
    fail(Fault::input, "a size of ", size, " cannot be split into ", count, " parts of ", join(sizes));
  }
  Value first = std::move(call.more_outputs.front());
  call.more_outputs.erase(call.more_outputs.begin());
  return first;
}

Value shape_of(NodeCall& call) {
  const Dims& shape = call.input().shape;
  const auto place = [&](std::int64_t at) {
    return static_cast<std::size_t>(
        std::clamp<std::int64_t>(at < 0 ? at + std::ssize(shape) : at, 0, std::ssize(shape)));
  };
  const std::size_t start = place(call.integer("start", 0));
  const Dims part = part_of(shape, start, std::max(start, place(call.integer("end", kMaxRank))));
  return host_integers({std::ssize(part)}, part);
}

Value counting(std::int64_t count) {
  check_shape({count}, ElementType::int64);
  Integers values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0);
  return host_integers({count}, values);
}

Value range(NodeCall& call) {
  const ElementType type = call.input().type();
  const auto scalar = [&](std::size_t port) { return call.builder.reshape(call.input(port), {}); };
  const auto read = [&](std::size_t port) {
    return is_real(type) ? static_cast<long double>(real_in(scalar(port)))
                         : static_cast<long double>(integers_in(scalar(port))[0]);
  };
  const double count = std::ceil(static_cast<double>((read(1) - read(0)) / read(2)));
  if (read(2) == 0 || !(count < INT32_MAX))
    fail(Fault::input, "a range from ", read(0), " to ", read(1), " by ", read(2), " is too long");
  const Value steps = call.builder.cast(counting(static_cast<std::int64_t>(std::max(count, 0.0))), type);
  return call(Function::add, scalar(0), call(Function::multiply, steps, scalar(2)));
}

Value triangle(NodeCall& call) {
  const Value& x = call.input();
  if (x.rank() < 2) fail(Fault::input, "expected at least 2 axes, got shape ", x.shape);
  Value rows = counting(from_end(x.shape, 2));
  const Value diagonal =
      call(Function::subtract, counting(from_end(x.shape, 1)), call.builder.reshape(rows, {rows.shape[0], 1}));
  const Value edge = call.has(1) ? call.builder.cast(call.builder.reshape(call.input(1), {}), ElementType::int64)
                                 : host_number(ElementType::int64, 0);
  const bool is_upper = call.integer("upper", 1) != 0;
  return call(Function::choose, call(Function::less_or_equal, is_upper ? edge : diagonal, is_upper ? diagonal : edge),
              x, call.number(0));
}

Value constant_of_shape(NodeCall& call) {
  const auto* given = call.node.find<model::Constant>("value");
  const Value one = given != nullptr ? host_value(given->type.value(), {}, given->bytes.value())
                                     : host_number(ElementType::float32, 0);
  return broadcast(one, shape_input(call, 0));
}

bool has_one_value(const model::Node& node) {
  const auto* given = node.find<model::Constant>("value");
  return node.attributes.empty() ||
         (given != nullptr && given->type && given->bytes && given->bytes->size() == size_of(*given->type));
}

using enum Rule::Kind;
constexpr auto kRules = std::to_array<Rule>({
    {"Identity", "T", "", alias, same},
    {"Dropout", "R?A", " ratio seed ", alias, same},
    {"Reshape", "TH", " allowzero ", alias, reshape},
    {"Flatten", "T", " axis ", alias, flatten},
    {"Squeeze", "T?H", " axes ", alias, squeeze},
    {"Unsqueeze", "T?H", " axes ", alias, unsqueeze},
    {"Transpose", "T", " perm ", lazy, transpose},
    {"Expand", "TH", "", lazy, expand},
    {"Tile", "TH", "", lazy, tile},
    {"Slice", "T?HHHH", " starts ends axes ", lazy, slice},
    {"Split", "T?H", " axis split num_outputs ", copy, split},
    {"Trilu", "T?H", " upper ", lazy, triangle},
    {"Shape", "S", " start end ", alias, shape_of},
    {"Size", "S", "", alias,
     [](NodeCall& call) { return host_integers({}, std::array{call.input().shape.product()}); }},
    {"Range", "hhh", "", lazy, range},
    {"ConstantOfShape", "H", " value ", lazy, constant_of_shape, has_one_value},
    {"Concat", "T*", " axis ", copy,
     [](NodeCall& call) {
       return concatenate(call.builder, call.inputs, axis_among(call.integer("axis", 0), call.input().rank()));
     }},
    {"Gather", "TI", " axis ", copy,
     [](NodeCall& call) {
       return gather(call.builder, call.input(), call.input(1),
                     axis_among(call.integer("axis", 0), call.input().rank()));
     }},
    {"ScatterND", "TIT", " reduction ", copy,
     [](NodeCall& call) { return scatter_nd(call.builder, call.input(), call.input(1), call.input(2)); },
     [](const model::Node& node) { return node.attribute("reduction", std::string("none")) == "none"; }},
});

}  // namespace

std::span<const Rule> layout_rules() { return kRules; }

}  // namespace zerobind::fuse
