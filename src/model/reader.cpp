#include "model/reader.hpp"

namespace zerobind::model {
namespace {

std::vector<std::string> to_strings(std::span<const upb_StringView> views) {
  std::vector<std::string> strings;
  strings.reserve(views.size());
  for (const upb_StringView view : views) strings.push_back(to_string(view));
  return strings;
}

template <class Item>
std::vector<Item> to_vector(std::span<const Item> items) {
  return {items.begin(), items.end()};
}

// A typed field holds a narrow element in the low bytes of a wider one.
template <class Item>
void append_elements(std::span<const Item> items, std::size_t size, std::vector<std::byte>& bytes) {
  for (const Item& item : items) {
    const auto low = std::as_bytes(std::span(&item, 1)).first(std::min(size, sizeof item));
    bytes.insert(bytes.end(), low.begin(), low.end());
  }
}

Constant read_constant(const onnx_TensorProto* tensor) {
  Constant constant{element_type_from_onnx(onnx_TensorProto_data_type(tensor)), std::nullopt};
  const auto sizes = repeated(onnx_TensorProto_dims, tensor);
  if (sizes.size() > kMaxRank) return constant;
  constant.shape = Dims(sizes);
  double elements = 1;
  for (const std::int64_t size : sizes) elements *= size < 0 ? Constant::kMostRead + 1 : static_cast<double>(size);
  if (!constant.type || elements > Constant::kMostRead) return constant;
  const std::size_t size = size_of(*constant.type);
  const upb_StringView raw = onnx_TensorProto_raw_data(tensor);
  std::vector<std::byte> bytes;
  append_elements(std::span(raw.data, raw.size), 1, bytes);
  append_elements(repeated(onnx_TensorProto_float_data, tensor), size, bytes);
  append_elements(repeated(onnx_TensorProto_int32_data, tensor), size, bytes);
  append_elements(repeated(onnx_TensorProto_int64_data, tensor), size, bytes);
  if (bytes.size() == static_cast<std::size_t>(elements) * size) constant.bytes = std::move(bytes);
  return constant;
}

Node::Attribute read_attribute(const onnx_AttributeProto* proto) {
  switch (onnx_AttributeProto_type(proto)) {
    case onnx_AttributeProto_INT:
      return onnx_AttributeProto_i(proto);
    case onnx_AttributeProto_FLOAT:
      return onnx_AttributeProto_f(proto);
    case onnx_AttributeProto_STRING:
      return to_string(onnx_AttributeProto_s(proto));
    case onnx_AttributeProto_INTS:
      return to_vector(repeated(onnx_AttributeProto_ints, proto));
    case onnx_AttributeProto_FLOATS:
      return to_vector(repeated(onnx_AttributeProto_floats, proto));
    case onnx_AttributeProto_STRINGS:
      return to_strings(repeated(onnx_AttributeProto_strings, proto));
    default:
      const auto* tensor = onnx_AttributeProto_t(proto);
      return tensor != nullptr ? read_constant(tensor) : Node::Attribute();
  }
}

Node read_node(const onnx_NodeProto* proto) {
  Node node{.name = to_string(onnx_NodeProto_name(proto)),
            .domain = to_string(onnx_NodeProto_domain(proto)),
            .type = to_string(onnx_NodeProto_op_type(proto)),
            .inputs = to_strings(repeated(onnx_NodeProto_input, proto)),
            .outputs = to_strings(repeated(onnx_NodeProto_output, proto)),
            .proto = const_cast<onnx_NodeProto*>(proto)};
  if (node.domain == "ai.onnx") node.domain.clear();
  for (const auto* attribute : repeated(onnx_NodeProto_attribute, proto)) {
    if (const auto* graph = onnx_AttributeProto_g(attribute)) node.subgraphs.push_back(read_graph(graph));
    node.attributes[to_string(onnx_AttributeProto_name(attribute))] = read_attribute(attribute);
  }
  return node;
}

std::vector<std::string> declare(std::span<const onnx_ValueInfoProto* const> values, Graph& graph) {
  std::vector<std::string> names;
  for (const auto* value : values) {
    names.push_back(to_string(onnx_ValueInfoProto_name(value)));
    const auto* declared = onnx_ValueInfoProto_type(value);
    const auto* tensor = declared != nullptr ? onnx_TypeProto_tensor_type(declared) : nullptr;
    if (tensor == nullptr) continue;
    if (const auto type = element_type_from_onnx(onnx_TypeProto_Tensor_elem_type(tensor)))
      graph.types[names.back()] = *type;
  }
  return names;
}

}  // namespace

Graph read_graph(const onnx_GraphProto* proto) {
  Graph graph;
  graph.proto = const_cast<onnx_GraphProto*>(proto);
  for (const auto* node : repeated(onnx_GraphProto_node, proto)) graph.nodes.push_back(read_node(node));
  declare(repeated(onnx_GraphProto_value_info, proto), graph);
  graph.outputs = declare(repeated(onnx_GraphProto_output, proto), graph);
  graph.inputs = declare(repeated(onnx_GraphProto_input, proto), graph);
  for (const auto* initializer : repeated(onnx_GraphProto_initializer, proto)) {
    graph.initializers[to_string(onnx_TensorProto_name(initializer))] = read_constant(initializer);
  }
  for (const auto* sparse : repeated(onnx_GraphProto_sparse_initializer, proto)) {
    if (const auto* values = onnx_SparseTensorProto_values(sparse))
      graph.initializers[to_string(onnx_TensorProto_name(values))] = {};
  }
  return graph;
}

}  // namespace zerobind::model
