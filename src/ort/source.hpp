#pragma once

#include <filesystem>
#include <span>
#include <variant>

#include "model/interface.hpp"
#include "ort/operator.hpp"

namespace zerobind::ort {

struct Source {
  static constexpr const char* kDataName = "original";

  std::variant<std::filesystem::path, std::span<const std::byte>> model;
  model::Pairs session_options;
  model::Pairs provider_options;
  // For a model that has been rewritten: its external data, in a folder or in memory as the file kDataName, and the
  // operators that it now uses.
  std::filesystem::path data_folder = {};
  std::span<const std::byte> data = {};
  std::vector<Operator> operators = {};
};

}  // namespace zerobind::ort
