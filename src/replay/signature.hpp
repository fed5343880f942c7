#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/interface.hpp"

namespace zerobind::replay {

// All that decides which kernels a run launches, and with what arguments, apart from addresses. Types are fixed by
// the model and alignment by the session, so that leaves shapes, the outputs asked for and what the host reads.
class Signature {
 public:
  static constexpr std::size_t kMaxHostBytes = 1024;

  explicit Signature(std::size_t operands) { words_.reserve(operands * 6); }

  void add_input(const model::Operand& input);
  // For an input that ORT reads on the host. False if all such inputs together are past the limit.
  [[nodiscard]] bool add_host_values(const View& view);
  void add_output(std::size_t index);

  std::size_t bytes() const { return words_.capacity() * sizeof(std::int64_t); }
  std::size_t hash() const;
  friend bool operator==(const Signature&, const Signature&) = default;

 private:
  std::vector<std::int64_t> words_;
  std::size_t host_bytes_ = 0;
};

}  // namespace zerobind::replay
