#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "base/error.hpp"

namespace zerobind {

inline constexpr std::size_t kMaxRank = 16;

// A shape or its strides, held inline so that a call allocates nothing for them.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) : rank_(values.size()) {
    if (rank_ > kMaxRank) fail(Fault::input, "rank ", rank_, " is past the limit of ", kMaxRank);
    std::ranges::copy(values, values_.begin());
  }

  std::size_t size() const { return rank_; }
  std::int64_t* data() { return values_.data(); }
  const std::int64_t* data() const { return values_.data(); }
  const std::int64_t* begin() const { return data(); }
  const std::int64_t* end() const { return data() + rank_; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  std::int64_t operator[](std::size_t axis) const { return values_[axis]; }
  void push_back(std::int64_t value) { values_.at(rank_++) = value; }

  std::int64_t product() const {
    std::int64_t result = 1;
    for (const std::int64_t value : *this) result *= value;
    return result;
  }

  friend bool operator==(const Dims& a, const Dims& b) { return std::ranges::equal(a, b); }
  friend std::ostream& operator<<(std::ostream& out, const Dims& dims) { return out << '[' << join(dims) << ']'; }

 private:
  std::size_t rank_ = 0;
  std::array<std::int64_t, kMaxRank> values_{};
};

}  // namespace zerobind
