// Matrix products, and the operators that slide a window.
#include "fuse/plan/products.hpp"

#include "fuse/nodes/rule.hpp"
#include "fuse/plan/windows.hpp"

namespace zerobind::fuse {
namespace {

Value general_product(NodeCall& call) {
  const auto matrix = [&](std::size_t port, const char* attribute) {
    Value& value = call.input(port);
    if (value.rank() != 2) fail(Fault::input, "expected 2 axes, got shape ", value.shape);
    call.builder.store(value);
    return call.integer(attribute, 0) != 0 ? transposed(value, {1, 0}) : value;
  };
  const auto scaled = [&](const Value& value, const char* attribute) {
    const float factor = call.node.attribute(attribute, 1.0F);
    return factor == 1 ? value : call(Function::multiply, value, call.number(factor));
  };
  Value left = matrix(0, "transA");
  Value right = matrix(1, "transB");
  Value product = scaled(multiply_matrices(call.builder, left, right), "alpha");
  if (!call.has(2) || call.node.attribute("beta", 1.0F) == 0) return product;
  Value result = call(Function::add, product, scaled(call.input(2), "beta"));
  if (result.shape != product.shape)
    fail(Fault::input, "shape ", call.input(2).shape, " cannot be added to ", product.shape);
  return result;
}

// A window with one axis is one row high.
Window::Pair read_pair(const model::Node& node, const char* name, std::int64_t otherwise) {
  const Integers values = node.attribute(name, Integers(2, otherwise));
  return count_window_axes(node) == 1 ? Window::Pair{otherwise, values[0]} : Window::Pair{values[0], values[1]};
}

Window read_window(const model::Node& node) {
  return {read_pair(node, "strides", 1), read_pair(node, "pads", 0), read_pair(node, "dilations", 1)};
}

bool has_plain_window(const model::Node& node) {
  const std::size_t axes = count_window_axes(node);
  const auto is_sound = [&](const char* name, std::size_t count, std::int64_t least) {
    const Integers values = node.attribute(name, Integers(count, least));
    return values.size() == count &&
           std::ranges::all_of(values, [&](std::int64_t value) { return value >= least && value < 1 << 15; });
  };
  const Integers pads = node.attribute("pads", Integers(2 * axes));
  return (axes == 1 || axes == 2) && node.attribute("auto_pad", std::string("NOTSET")) == "NOTSET" &&
         is_sound("kernel_shape", axes, 1) && is_sound("strides", axes, 1) && is_sound("dilations", axes, 1) &&
         is_sound("pads", 2 * axes, 0) && std::ranges::equal(std::span(pads).first(axes), std::span(pads).last(axes)) &&
         node.attribute("group", std::int64_t{1}) > 0;
}

bool is_plain_pool(const model::Node& node) {
  if (!has_plain_window(node) || node.attribute("kernel_shape", Integers()).size() != 2 ||
      node.attribute("ceil_mode", std::int64_t{0}) != 0)
    return false;
  const Window window = read_window(node);
  const Window::Pair size = read_pair(node, "kernel_shape", 1);
  return window.dilations == Window::Pair{1, 1} && window.pads[0] < size[0] && window.pads[1] < size[1] &&
         size[0] * size[1] <= kLargestSlidingWindow;
}

bool has_windows_edge_to_edge(const model::Node& node) {
  return has_plain_window(node) && count_window_axes(node) == 2 && node.attribute("group", std::int64_t{1}) == 1 &&
         node.attribute("output_padding", Integers(2)) == Integers(2) && node.attributes.contains("kernel_shape") &&
         read_window(node) == Window{read_pair(node, "kernel_shape", 1), {0, 0}, {1, 1}};
}

void check_kernel_shape(const NodeCall& call) {
  const Dims& filter = call.input(1).shape;
  const auto* given = call.node.find<Integers>("kernel_shape");
  if (given != nullptr && Dims(*given) != part_of(filter, 2, filter.size()))
    fail(Fault::input, "kernel_shape does not suit weights of ", filter);
}

Value with_bias(const NodeCall& call, const Value& pictures) {
  return call.has(2) ? call(Function::add, pictures, call.builder.reshape(call.input(2), {pictures.shape[1], 1, 1}))
                     : pictures;
}

Value transposed_convolution(NodeCall& call) {
  const Value result = spread_pixels(call.builder, call.input(), call.input(1));
  check_kernel_shape(call);
  return with_bias(call, result);
}

Value convolution(NodeCall& call) {
  const std::size_t rank = count_window_axes(call.node) + 2;
  const auto picture = [&](Value& value) {
    if (value.rank() != rank) fail(Fault::input, "expected ", rank, " axes, got shape ", value.shape);
    return rank == 4 ? value : call.builder.reshape(value, {value.shape[0], value.shape[1], 1, value.shape[2]});
  };
  if (call.input().rank() == rank) call.builder.store(call.input(), channels_last(rank));
  Value input = picture(call.input());
  Value weights = picture(call.input(1));
  check_kernel_shape(call);
  Value result =
      with_bias(call, convolve(call.builder, input, weights, call.integer("group", 1), read_window(call.node)));
  return rank == 4 ? result : call.builder.reshape(result, {result.shape[0], result.shape[1], result.shape[3]});
}

Value pooled(NodeCall& call) {
  const Summary mean = call.integer("count_include_pad", 0) != 0 ? Summary::padded_mean : Summary::mean;
  return pool(call.builder, call.input(), call.node.type == "MaxPool" ? Summary::maximum : mean,
              read_pair(call.node, "kernel_shape", 1), read_window(call.node));
}

using enum Rule::Kind;
constexpr auto kRules = std::to_array<Rule>({
    {"MatMul", "RR", "", product,
     [](NodeCall& call) { return multiply_matrices(call.builder, call.input(), call.input(1)); }},
    {"Gemm", "RR?R", " alpha beta transA transB ", product, general_product},
    {"Conv", "RR?R", " auto_pad dilations group kernel_shape pads strides ", product, convolution, has_plain_window},
    {"ConvTranspose", "RR?R", " auto_pad dilations group kernel_shape output_padding pads strides ", product,
     transposed_convolution, has_windows_edge_to_edge},
    {"MaxPool", "R", " auto_pad ceil_mode dilations kernel_shape pads storage_order strides ", window, pooled,
     is_plain_pool},
    {"AveragePool", "R", " auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides ", window, pooled,
     is_plain_pool},
});

}  // namespace

std::size_t count_window_axes(const model::Node& node) {
  const auto count = [&](const char* name) { return node.attribute(name, Integers()).size(); };
  return std::max({count("kernel_shape"), count("strides"), count("dilations"), count("pads") / 2});
}

std::span<const Rule> product_rules() { return kRules; }

}  // namespace zerobind::fuse
