#include "replay/relocation.hpp"

#include <gtest/gtest.h>

namespace zerobind::replay {
namespace {

constexpr std::uint64_t kScratch = 0x7f10'0000'0000;
constexpr std::array kMoves{Move{0x7f00'0010'0000, 0x7f00'2345'6700, 4096},
                            Move{0x7f00'0020'0000, 0x7f00'2341'1200, 4096}};

// Captures a kernel twice. `arguments` makes its words from the addresses of the two tensors.
template <class Arguments>
std::pair<Program, Program> capture(Arguments arguments, std::size_t packed_by = 0) {
  const auto at = [&](std::uintptr_t Move::* place) {
    Program program;
    auto& bytes = program.launches.emplace_back().arguments;
    bytes.resize(packed_by);
    for (const std::uint64_t word : arguments(kMoves[0].*place, kMoves[1].*place)) {
      bytes.resize(bytes.size() + sizeof word);
      write_word(bytes, bytes.size() - sizeof word, word);
    }
    return program;
  };
  return {at(&Move::first), at(&Move::second)};
}

RelocationPlan plan(const std::pair<Program, Program>& captures) {
  return plan_relocations(captures.first, captures.second, kMoves);
}

using Words = std::vector<std::uint64_t>;
using Staged = std::vector<bool>;

Words plain(std::uint64_t x, std::uint64_t y) { return {kScratch, x + 40, y - 8}; }

TEST(Relocation, FindsPointersIntoAndJustBeforeATensor) {
  for (const std::size_t packed_by : {0U, 1U, 4U}) {
    const RelocationPlan found = plan(capture(plain, packed_by));
    EXPECT_EQ(found.staged, Staged({false, false}));
    EXPECT_EQ(found.relocations,
              std::vector<Relocation>({{{0, 8 + packed_by}, 0, 40}, {{0, 16 + packed_by}, 1, -8UL}}));
  }
}

TEST(Relocation, IgnoresUninitialisedPadding) {
  std::uint64_t garbage = 0x55aa'1234'5678;
  const RelocationPlan found = plan(capture([&](auto x, auto y) { return Words{x, garbage += 0x30, y}; }));
  EXPECT_EQ(found.staged, Staged({false, false}));
  EXPECT_EQ(found.relocations.size(), 2U);
}

TEST(Relocation, StagesATensorWhoseAddressIsEncoded) {
  const RelocationPlan shifted = plan(capture([](auto x, auto y) { return Words{x, x >> 4U, y}; }));
  EXPECT_EQ(shifted.staged, Staged({true, false}));
  EXPECT_EQ(shifted.relocations, std::vector<Relocation>({{{0, 16}, 1, 0}}));
  EXPECT_EQ(plan(capture([](auto x, auto y) { return Words{x, y - kScratch}; })).staged, Staged({false, true}));
  EXPECT_EQ(plan(capture([](auto x, auto y) { return Words{kScratch - x, y}; })).staged, Staged({true, false}));
  EXPECT_EQ(plan(capture([](auto x, auto y) { return Words{x, y - x}; })).staged, Staged({true, true}));
}

TEST(Relocation, StagesATensorInAnUploadedTable) {
  auto captures = capture(plain);
  captures.first.constants.resize(8);
  captures.second.constants.resize(8);
  write_word(captures.first.constants, 0, kMoves[1].first);
  write_word(captures.second.constants, 0, kMoves[1].second);
  EXPECT_EQ(plan(captures).staged, Staged({false, true}));
}

TEST(Relocation, StagesEverythingIfTheWorkDiffers) {
  auto captures = capture(plain);
  captures.second.launches[0].grid[0] = 2;
  EXPECT_EQ(plan(captures).staged, Staged({true, true}));
  EXPECT_TRUE(plan(captures).relocations.empty());
}

TEST(Program, StagingCopiesGoBeforeAndAfterEveryBranch) {
  Program program;
  program.launches.resize(3);
  program.edges = {{0, 1}};
  EXPECT_EQ(program.run_first({}), 3U);
  EXPECT_EQ(program.run_last({}), 4U);
  EXPECT_EQ(program.edges, std::vector<Program::Edge>({{0, 1}, {3, 0}, {3, 2}, {1, 4}, {2, 4}}));
}

}  // namespace
}  // namespace zerobind::replay
