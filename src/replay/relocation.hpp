#pragma once

#include <span>
#include <vector>

#include "device/program.hpp"

namespace zerobind::replay {

// Where one tensor was in each of two captures. One that did not move is ignored.
struct Move {
  std::uintptr_t first = 0;
  std::uintptr_t second = 0;
  std::size_t bytes = 0;
};

// The word at the site is the tensor's address plus the addend.
struct Relocation {
  Site site;
  std::size_t tensor;
  std::uint64_t addend;
  friend bool operator==(const Relocation&, const Relocation&) = default;
};

struct RelocationPlan {
  std::vector<Relocation> relocations;  // of the tensors that are not staged
  // The tensors that must stay at their first addresses, and be copied in or out.
  std::vector<bool> staged;

  static RelocationPlan stage_all(std::span<const Move> moves);
};

// Compares two captures of the same work. A word that moved by exactly a tensor's distance, and points at that
// tensor, is a relocation. Any other trace of the distance means that the address is also encoded in some way
// that cannot be patched, and so the tensor is staged. The distances must be large and distinct.
RelocationPlan plan_relocations(const Program& first, const Program& second, std::span<const Move> moves);

}  // namespace zerobind::replay
