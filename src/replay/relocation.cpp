#include "replay/relocation.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

namespace zerobind::replay {
namespace {

using Bytes = std::span<const std::byte>;
constexpr std::size_t kWord = sizeof(std::uint64_t);

bool same_apart_from_arguments(const Launch& a, const Launch& b) {
  return a.function == b.function && a.grid == b.grid && a.block == b.block && a.shared_bytes == b.shared_bytes &&
         a.attributes == b.attributes && a.arguments.size() == b.arguments.size();
}

bool same_structure(const Program& a, const Program& b) {
  return std::ranges::equal(a.launches, b.launches, same_apart_from_arguments) && a.edges == b.edges &&
         a.constants.size() == b.constants.size() && a.constant_sites == b.constant_sites;
}

std::uint32_t read_half_word(Bytes bytes, std::size_t offset) {
  std::uint32_t half = 0;
  std::memcpy(&half, bytes.data() + offset, sizeof half);
  return half;
}

class Planner {
 public:
  explicit Planner(std::span<const Move> moves) : moves_(moves), plan_{{}, std::vector<bool>(moves.size())} {
    for (std::size_t tensor = 0; tensor < moves.size(); ++tensor) {
      if (moves[tensor].first == moves[tensor].second) continue;
      by_distance_[distance(tensor)] = tensor;
      // Addresses are aligned, so a kernel may keep one in larger units.
      for (unsigned shift = 0; shift <= 8; ++shift) {
        add_trace(static_cast<std::uint64_t>(static_cast<std::int64_t>(distance(tensor)) >> shift), tensor);
      }
    }
  }

  // With no launch, the bytes cannot be patched.
  void compare(Bytes first, Bytes second, std::optional<std::size_t> launch) {
    std::vector<std::size_t> relocated;
    std::vector<std::size_t> unexplained;
    for (std::size_t at = 0; at < first.size(); ++at) {
      if (first[at] == second[at]) continue;
      const auto found = launch ? find_pointer(first, second, {*launch, at}) : std::nullopt;
      if (!found) {
        unexplained.push_back(at);
        continue;
      }
      plan_.relocations.push_back(*found);
      relocated.push_back(found->tensor);
      at = found->site.offset + kWord - 1;
    }
    for (const std::size_t at : unexplained) stage_traced(first, second, at, relocated);
  }

  RelocationPlan finish() {
    std::erase_if(plan_.relocations, [&](const Relocation& relocation) { return plan_.staged[relocation.tensor]; });
    return std::move(plan_);
  }

 private:
  std::uint64_t distance(std::size_t tensor) const { return moves_[tensor].second - moves_[tensor].first; }

  void add_trace(std::uint64_t change, std::size_t tensor) {
    traces_.emplace(static_cast<std::uint32_t>(change), tensor);
    traces_.emplace(static_cast<std::uint32_t>(-change), tensor);
  }

  // Packed arguments may hold a pointer at any offset. Alignment keeps its first byte from changing.
  std::optional<Relocation> find_pointer(Bytes first, Bytes second, Site changed) const {
    // Convolutions keep pointers to the padding before an image.
    constexpr std::uint64_t kMargin = std::uint64_t{1} << 20U;
    for (std::size_t back = 1; back < kWord && back <= changed.offset; ++back) {
      const std::size_t start = changed.offset - back;
      if (start + kWord > first.size()) continue;
      const std::uint64_t word = read_word(first, start);
      const auto found = by_distance_.find(read_word(second, start) - word);
      if (found == by_distance_.end()) continue;
      const Move& move = moves_[found->second];
      if (word - move.first + kMargin > move.bytes + 2 * kMargin) continue;
      return Relocation{{changed.launch, start}, found->second, word - move.first};
    }
    return std::nullopt;
  }

  // A change that shows no trace of a distance is uninitialised padding, which is common.
  void stage_traced(Bytes first, Bytes second, std::size_t changed, std::span<const std::size_t> neighbours) {
    constexpr std::size_t kHalf = sizeof(std::uint32_t);
    for (std::size_t start = changed - std::min(changed, kHalf - 1); start <= changed && start + kHalf <= first.size();
         ++start) {
      const std::uint32_t change = read_half_word(second, start) - read_half_word(first, start);
      const auto [begin, end] = traces_.equal_range(change);
      for (auto trace = begin; trace != end; ++trace) plan_.staged[trace->second] = true;
      // The gap between two tensors, one of which this kernel points at.
      for (const std::size_t neighbour : neighbours) {
        for (const auto& [other_distance, other] : by_distance_) {
          const auto gap = static_cast<std::uint32_t>(other_distance - distance(neighbour));
          if (change == gap || change == -gap) plan_.staged[neighbour] = plan_.staged[other] = true;
        }
      }
    }
  }

  std::span<const Move> moves_;
  RelocationPlan plan_;
  std::unordered_map<std::uint64_t, std::size_t> by_distance_;
  std::unordered_multimap<std::uint32_t, std::size_t> traces_;
};

}  // namespace

RelocationPlan RelocationPlan::stage_all(std::span<const Move> moves) {
  RelocationPlan plan;
  for (const Move& move : moves) plan.staged.push_back(move.first != move.second);
  return plan;
}

RelocationPlan plan_relocations(const Program& first, const Program& second, std::span<const Move> moves) {
  if (!same_structure(first, second)) return RelocationPlan::stage_all(moves);
  Planner planner(moves);
  for (std::size_t launch = 0; launch < first.launches.size(); ++launch) {
    planner.compare(first.launches[launch].arguments, second.launches[launch].arguments, launch);
  }
  planner.compare(first.constants, second.constants, std::nullopt);
  return planner.finish();
}

}  // namespace zerobind::replay
