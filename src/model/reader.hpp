#pragma once

#include <onnx/onnx-ml.upb.h>

#include <span>

#include "model/graph.hpp"

namespace zerobind::model {

inline std::string to_string(upb_StringView view) { return {view.data, view.size}; }

template <class Message, class Item>
std::span<const Item> repeated(const Item* (*field)(const Message*, std::size_t*), const Message* message) {
  std::size_t count = 0;
  const Item* items = field(message, &count);
  return {items, count};
}

Graph read_graph(const onnx_GraphProto* proto);

}  // namespace zerobind::model
