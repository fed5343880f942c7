#pragma once

#include <memory>

#include "model/document.hpp"
#include "ort/source.hpp"

namespace zerobind::fuse {

struct Rewrite {
  ort::Source source;
  // What was replaced, such as "1 LSTM, 2 Add, 2 MatMul".
  std::string summary = {};
  // Holds the source's bytes.
  std::unique_ptr<model::Document> document = nullptr;
};

// Puts our own operators into a model that will run on a GPU. A model that gains none, or cannot be read, is left
// as it is.
Rewrite rewrite(const ort::Source& source);

}  // namespace zerobind::fuse
