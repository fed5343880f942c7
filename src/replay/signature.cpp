#include "replay/signature.hpp"

#include <cstring>
#include <string_view>

namespace zerobind::replay {

void Signature::add_input(const model::Operand& input) {
  words_.push_back(static_cast<std::int64_t>(input.index * (kMaxRank + 1) + input.view.shape.size()));
  words_.insert(words_.end(), input.view.shape.begin(), input.view.shape.end());
}

bool Signature::add_host_values(const View& view) {
  const std::size_t bytes = view.bytes();
  host_bytes_ += bytes;
  if (host_bytes_ > kMaxHostBytes) return false;
  const std::size_t start = words_.size();
  words_.resize(start + round_up(bytes, sizeof(std::int64_t)) / sizeof(std::int64_t));
  if (bytes > 0) std::memcpy(&words_[start], view.data, bytes);
  return true;
}

void Signature::add_output(std::size_t index) { words_.push_back(-1 - static_cast<std::int64_t>(index)); }

std::size_t Signature::hash() const {
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(std::int64_t)});
}

}  // namespace zerobind::replay
