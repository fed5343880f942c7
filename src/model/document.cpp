#include "model/document.hpp"

#include <fcntl.h>
#include <onnx/onnx-ml.upb.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/scope_exit.hpp"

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

upb_StringView keep(std::string_view text, upb_Arena* arena) {
  auto* kept = static_cast<char*>(upb_Arena_Malloc(arena, text.size() + 1));
  if (kept == nullptr) throw std::bad_alloc();
  text.copy(kept, text.size());
  return {kept, text.size()};
}

std::optional<Node::Attribute> convert(const onnx_AttributeProto* proto) {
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
      return std::nullopt;
  }
}

Graph convert(const onnx_GraphProto* proto);

Node convert(const onnx_NodeProto* proto) {
  Node node{.name = to_string(onnx_NodeProto_name(proto)),
            .domain = to_string(onnx_NodeProto_domain(proto)),
            .type = to_string(onnx_NodeProto_op_type(proto)),
            .inputs = to_strings(repeated(onnx_NodeProto_input, proto)),
            .outputs = to_strings(repeated(onnx_NodeProto_output, proto)),
            .proto = const_cast<onnx_NodeProto*>(proto)};
  if (node.domain == "ai.onnx") node.domain.clear();
  for (const auto* attribute : repeated(onnx_NodeProto_attribute, proto)) {
    if (const auto* graph = onnx_AttributeProto_g(attribute)) node.subgraphs.push_back(convert(graph));
    if (auto value = convert(attribute)) node.attributes[to_string(onnx_AttributeProto_name(attribute))] = *value;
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

using Locations = std::vector<onnx_StringStringEntryProto*>;

void find_locations(const onnx_TensorProto* tensor, Locations& found) {
  for (const auto* entry : repeated(onnx_TensorProto_external_data, tensor)) {
    if (to_string(onnx_StringStringEntryProto_key(entry)) != "location") continue;
    found.push_back(const_cast<onnx_StringStringEntryProto*>(entry));
  }
}

void find_locations(const onnx_GraphProto* graph, Locations& found) {
  for (const auto* initializer : repeated(onnx_GraphProto_initializer, graph)) find_locations(initializer, found);
  for (const auto* node : repeated(onnx_GraphProto_node, graph)) {
    for (const auto* attribute : repeated(onnx_NodeProto_attribute, node)) {
      if (const auto* tensor = onnx_AttributeProto_t(attribute)) find_locations(tensor, found);
      if (const auto* subgraph = onnx_AttributeProto_g(attribute)) find_locations(subgraph, found);
    }
  }
}

}  // namespace

Document::Document(std::span<const std::byte> bytes) { parse(bytes); }

Document::Document(const std::filesystem::path& path) {
  std::error_code problem;
  const std::size_t size = std::filesystem::file_size(path, problem);
  if (problem) fail(Fault::model, "could not read ", path, ": ", problem.message());
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const ScopeExit close_file([&] { close(file); });
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) fail(Fault::model, "could not read ", path, ": ", std::strerror(errno));
  mapping_ = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); });
  parse({static_cast<const std::byte*>(start), size});
}

void Document::parse(std::span<const std::byte> bytes) {
  arena_ = std::shared_ptr<upb_Arena>(upb_Arena_New(), upb_Arena_Free);
  model_ = onnx_ModelProto_parse_ex(reinterpret_cast<const char*>(bytes.data()), bytes.size(), nullptr,
                                    kUpb_DecodeOption_AliasString, arena_.get());
  if (model_ == nullptr || !onnx_ModelProto_has_graph(model_)) fail(Fault::model, "this is not an ONNX model");
  graph_ = convert(onnx_ModelProto_graph(model_));
}

void Document::replace(const Node& node, const Node& with) {
  upb_Arena* arena = arena_.get();
  onnx_NodeProto_set_domain(node.proto, keep(with.domain, arena));
  onnx_NodeProto_set_op_type(node.proto, keep(with.type, arena));
  onnx_NodeProto_clear_attribute(node.proto);
  onnx_NodeProto_clear_input(node.proto);
  onnx_NodeProto_clear_output(node.proto);
  for (const std::string& input : with.inputs) onnx_NodeProto_add_input(node.proto, keep(input, arena), arena);
  for (const std::string& output : with.outputs) onnx_NodeProto_add_output(node.proto, keep(output, arena), arena);
}

void Document::import_domain(std::string_view domain, int version) {
  onnx_OperatorSetIdProto* added = onnx_ModelProto_add_opset_import(model_, arena_.get());
  onnx_OperatorSetIdProto_set_domain(added, keep(domain, arena_.get()));
  onnx_OperatorSetIdProto_set_version(added, version);
}

std::filesystem::path Document::settle_data_folder(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  fs::path folder = fs::absolute(path).parent_path();
  fs::path real_folder = fs::canonical(path).parent_path();
  Locations locations;
  find_locations(onnx_ModelProto_graph(model_), locations);
  const auto target = [&](const onnx_StringStringEntryProto* entry) {
    return fs::weakly_canonical(folder / to_string(onnx_StringStringEntryProto_value(entry)));
  };
  for (const auto* entry : locations) {
    if (target(entry).parent_path() != real_folder) return folder;
  }
  for (auto* entry : locations)
    onnx_StringStringEntryProto_set_value(entry, keep(target(entry).filename().native(), arena_.get()));
  return real_folder;
}

std::span<const std::byte> Document::serialize() {
  std::size_t size = 0;
  const char* bytes = onnx_ModelProto_serialize(model_, arena_.get(), &size);
  if (bytes == nullptr) throw std::bad_alloc();
  return {reinterpret_cast<const std::byte*>(bytes), size};
}

}  // namespace zerobind::model
