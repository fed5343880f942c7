#pragma once

#include <filesystem>
#include <span>
#include <variant>

#include "model/interface.hpp"
#include "ort/operator.hpp"

namespace zerobind::ort {

struct Source {
  std::variant<std::filesystem::path, std::span<const std::byte>> model;
  model::Pairs session_options;
  model::Pairs provider_options;
  // For a model that has been rewritten: where its external data is, and the operators that it now uses.
  std::filesystem::path data_folder = {};
  std::vector<Operator> operators = {};
};

}  // namespace zerobind::ort
