#pragma once

#include <filesystem>
#include <span>
#include <variant>

#include "model/interface.hpp"

namespace zerobind::ort {

struct Source {
  std::variant<std::filesystem::path, std::span<const std::byte>> model;
  model::Pairs session_options;
  model::Pairs provider_options;
};

}  // namespace zerobind::ort
