#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "model/graph.hpp"

struct onnx_ModelProto;
struct upb_Arena;

namespace zerobind::model {

// An ONNX file, read without copying its weights.
class Document {
 public:
  // Both throw if it is not an ONNX model. The bytes must outlive the document.
  explicit Document(std::span<const std::byte> bytes);
  explicit Document(const std::filesystem::path& path);

  // As it was read.
  const Graph& graph() const { return graph_; }
  // The version of ONNX's own operators, or 0.
  std::int64_t operator_set() const;
  // The attributes of a node that is written can only be lists of integers.
  void replace(const Node& node, const Node& with);
  onnx_NodeProto* create(const Node& node);
  void set_nodes(const Graph& graph, std::span<onnx_NodeProto* const> nodes);
  void import_domain(std::string_view domain, int version);
  // For a document read from `path`: the folder from which a copy in memory finds its external data. ORT refuses
  // links out of that folder, so where the model and its data are links into another, as in a hub's cache, the
  // data is renamed to what it is called there.
  std::filesystem::path settle_data_folder(const std::filesystem::path& path);
  // Makes the large weights external data in a file of this name, whose contents are bytes(), so that serialize() need
  // not copy them. False, with nothing changed, if the model has external data of its own.
  bool refer_to_weights_as(std::string_view name);
  // As they were read.
  std::span<const std::byte> bytes() const { return bytes_; }
  // Valid as long as the document.
  std::span<const std::byte> serialize();

 private:
  void parse(std::span<const std::byte> bytes);

  std::shared_ptr<void> mapping_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<upb_Arena> arena_;
  onnx_ModelProto* model_ = nullptr;
  Graph graph_;
};

}  // namespace zerobind::model
