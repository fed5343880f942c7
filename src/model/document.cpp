#include "model/document.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/scope_exit.hpp"
#include "model/reader.hpp"

// upb links against this, but calls it only for proto3 strings, and ONNX's schema is proto2. Its real home is a
// shared library, which could clash with another protobuf in the process.
extern "C" int utf8_range_IsValid(const char* /*text*/, std::size_t /*size*/) { std::abort(); }

namespace zerobind::model {
namespace {

template <class Message>
Message* made(Message* message) {
  if (message == nullptr) throw std::bad_alloc();
  return message;
}

upb_StringView keep(std::string_view text, upb_Arena* arena) {
  auto* kept = made(static_cast<char*>(upb_Arena_Malloc(arena, text.size() + 1)));
  text.copy(kept, text.size());
  return {kept, text.size()};
}

void write_node(const Node& node, onnx_NodeProto* proto, upb_Arena* arena) {
  onnx_NodeProto_set_domain(proto, keep(node.domain, arena));
  onnx_NodeProto_set_op_type(proto, keep(node.type, arena));
  onnx_NodeProto_clear_attribute(proto);
  onnx_NodeProto_clear_input(proto);
  onnx_NodeProto_clear_output(proto);
  for (const std::string& input : node.inputs) onnx_NodeProto_add_input(proto, keep(input, arena), arena);
  for (const std::string& output : node.outputs) onnx_NodeProto_add_output(proto, keep(output, arena), arena);
  for (const auto& [name, value] : node.attributes) {
    onnx_AttributeProto* attribute = made(onnx_NodeProto_add_attribute(proto, arena));
    onnx_AttributeProto_set_name(attribute, keep(name, arena));
    onnx_AttributeProto_set_type(attribute, onnx_AttributeProto_INTS);
    for (const auto item : std::get<std::vector<std::int64_t>>(value))
      onnx_AttributeProto_add_ints(attribute, item, arena);
  }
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
  bytes_ = bytes;
  arena_ = std::shared_ptr<upb_Arena>(upb_Arena_New(), upb_Arena_Free);
  model_ = onnx_ModelProto_parse_ex(reinterpret_cast<const char*>(bytes.data()), bytes.size(), nullptr,
                                    kUpb_DecodeOption_AliasString, arena_.get());
  if (model_ == nullptr || !onnx_ModelProto_has_graph(model_)) fail(Fault::model, "this is not an ONNX model");
  graph_ = read_graph(onnx_ModelProto_graph(model_));
  // Early files list every initializer as an input, and mean nothing by it.
  if (onnx_ModelProto_ir_version(model_) < 4) {
    std::erase_if(graph_.inputs, [&](const std::string& name) { return graph_.initializers.contains(name); });
  }
}

std::int64_t Document::operator_set() const {
  for (const auto* set : repeated(onnx_ModelProto_opset_import, static_cast<const onnx_ModelProto*>(model_))) {
    const std::string domain = to_string(onnx_OperatorSetIdProto_domain(set));
    if (domain.empty() || domain == "ai.onnx") return onnx_OperatorSetIdProto_version(set);
  }
  return 0;
}

void Document::replace(const Node& node, const Node& with) { write_node(with, node.proto, arena_.get()); }

onnx_NodeProto* Document::create(const Node& node) {
  onnx_NodeProto* proto = made(onnx_NodeProto_new(arena_.get()));
  write_node(node, proto, arena_.get());
  return proto;
}

void Document::set_nodes(const Graph& graph, std::span<onnx_NodeProto* const> nodes) {
  std::ranges::copy(nodes, made(onnx_GraphProto_resize_node(graph.proto, nodes.size(), arena_.get())));
}

void Document::import_domain(std::string_view domain, int version) {
  onnx_OperatorSetIdProto* added = onnx_ModelProto_add_opset_import(model_, arena_.get());
  onnx_OperatorSetIdProto_set_domain(added, keep(domain, arena_.get()));
  onnx_OperatorSetIdProto_set_version(added, version);
}

bool Document::refer_to_weights_as(std::string_view name) {
  constexpr std::size_t kLarge = 64 << 10;
  Locations locations;
  find_locations(graph_.proto, locations);
  if (!locations.empty()) return false;
  upb_Arena* arena = arena_.get();
  std::size_t count = 0;
  onnx_TensorProto** initializers = onnx_GraphProto_mutable_initializer(graph_.proto, &count);
  for (onnx_TensorProto* tensor : std::span(initializers, count)) {
    const upb_StringView data = onnx_TensorProto_raw_data(tensor);
    if (data.size < kLarge) continue;
    const auto offset = reinterpret_cast<const std::byte*>(data.data) - bytes_.data();
    for (const auto& [key, value] :
         {std::pair{"location", text(name)}, {"offset", text(offset)}, {"length", text(data.size)}}) {
      onnx_StringStringEntryProto* entry = made(onnx_TensorProto_add_external_data(tensor, arena));
      onnx_StringStringEntryProto_set_key(entry, keep(key, arena));
      onnx_StringStringEntryProto_set_value(entry, keep(value, arena));
    }
    onnx_TensorProto_clear_raw_data(tensor);
    onnx_TensorProto_set_data_location(tensor, onnx_TensorProto_EXTERNAL);
  }
  return true;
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
  const char* bytes = made(onnx_ModelProto_serialize(model_, arena_.get(), &size));
  return {reinterpret_cast<const std::byte*>(bytes), size};
}

}  // namespace zerobind::model
