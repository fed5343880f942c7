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
  // Gives a node of graph() the other's domain, type, inputs and outputs, and no attributes.
  void replace(const Node& node, const Node& with);
  void import_domain(std::string_view domain, int version);
  // For a document read from `path`: the folder from which a copy in memory finds its external data. ORT refuses
  // links out of that folder, so where the model and its data are links into another, as in a hub's cache, the
  // data is renamed to what it is called there.
  std::filesystem::path settle_data_folder(const std::filesystem::path& path);
  // Valid as long as the document.
  std::span<const std::byte> serialize();

 private:
  void parse(std::span<const std::byte> bytes);

  std::shared_ptr<void> mapping_;
  std::shared_ptr<upb_Arena> arena_;
  onnx_ModelProto* model_ = nullptr;
  Graph graph_;
};

}  // namespace zerobind::model
