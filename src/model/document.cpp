#include "model/graph.hpp"

#include <onnx/onnx-ml.upb.h>

#include <cstdlib>
#include <memory>
#include <span>

#include "base/error.hpp"

// upb links against this, but calls it only for proto3 strings, and ONNX's schema is proto2. Its real home is a
// shared library, which could clash with another protobuf in the process.
extern "C" int utf8_range_IsValid(const char* /*text*/, std::size_t /*size*/) { std::abort(); }

namespace zerobind::model {
namespace {

std::string to_string(upb_StringView view) { return {view.data, view.size}; }

template <class Message, class Item>
std::span<const Item> repeated(const Item* (*field)(const Message*, std::size_t*), const Message* message) {
  std::size_t count = 0;
  const Item* items = field(message, &count);
  return {items, count};
}

Graph convert(const onnx_GraphProto* proto);

Node convert(const onnx_NodeProto* proto) {
  Node node{to_string(onnx_NodeProto_name(proto)),
            to_string(onnx_NodeProto_domain(proto)),
            to_string(onnx_NodeProto_op_type(proto)),
            {},
            {}};
  if (node.domain == "ai.onnx") node.domain.clear();
  for (const auto input : repeated(onnx_NodeProto_input, proto)) node.inputs.push_back(to_string(input));
  for (const auto* attribute : repeated(onnx_NodeProto_attribute, proto)) {
    if (const auto* graph = onnx_AttributeProto_g(attribute)) node.subgraphs.push_back(convert(graph));
  }
  return node;
}

Graph convert(const onnx_GraphProto* proto) {
  Graph graph;
  for (const auto* node : repeated(onnx_GraphProto_node, proto)) graph.nodes.push_back(convert(node));
  for (const auto* output : repeated(onnx_GraphProto_output, proto)) {
    graph.outputs.push_back(to_string(onnx_ValueInfoProto_name(output)));
  }
  for (const auto* initializer : repeated(onnx_GraphProto_initializer, proto)) {
    std::int64_t elements = 1;
    for (const std::int64_t size : repeated(onnx_TensorProto_dims, initializer)) elements *= size;
    graph.initializer_elements[to_string(onnx_TensorProto_name(initializer))] = elements;
  }
  for (const auto* sparse : repeated(onnx_GraphProto_sparse_initializer, proto)) {
    graph.initializer_elements[to_string(onnx_TensorProto_name(onnx_SparseTensorProto_values(sparse)))] = 1;
  }
  return graph;
}

}  // namespace

Graph parse_graph(std::string_view serialized_model) {
  const std::unique_ptr<upb_Arena, void (*)(upb_Arena*)> arena(upb_Arena_New(), upb_Arena_Free);
  const onnx_ModelProto* model = onnx_ModelProto_parse_ex(serialized_model.data(), serialized_model.size(), nullptr,
                                                          kUpb_DecodeOption_AliasString, arena.get());
  if (model == nullptr || !onnx_ModelProto_has_graph(model)) fail(Fault::model, "this is not an ONNX model");
  return convert(onnx_ModelProto_graph(model));
}

}  // namespace zerobind::model
