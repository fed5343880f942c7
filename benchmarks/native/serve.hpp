// The protocol of the compiled runners, which benchmarks/program_cases.py drives.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <iostream>
#include <numeric>
#include <span>
#include <string>
#include <vector>

struct Workload {
  std::function<void()> call;
  std::function<void()> drain;
  // Of the first calls, on the host.
  std::vector<float> result;
};

inline constexpr int kCheckedCalls = 5;
inline constexpr long kDownloadFloats = 64 << 20;

// The shapes of x and y, for the work "linear", "large" or "lstm".
inline std::array<std::vector<std::int64_t>, 2> shapes_for(std::string_view work) {
  if (work == "lstm") return {{{1, 1, 32}, {1, 1, 1}}};
  const std::int64_t rows = work == "large" ? 1 << 24 : 4;
  return {{{rows, 2}, {rows, 5}}};
}

// Each runner has two of these inputs, and takes them in turn.
inline std::vector<float> input_values(const std::vector<std::int64_t>& shape, int number) {
  std::vector<float> values(static_cast<std::size_t>(std::reduce(shape.begin(), shape.end(), 1L, std::multiplies())));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(i % 7) / 4 - static_cast<float>(number);
  return values;
}

// Prints the end of the result. Then, for each number that it reads, makes that many calls, waits and prints a line.
inline void serve(const Workload& workload) {
  constexpr std::size_t kMostPrinted = 20;
  for (const float value : std::span(workload.result).last(std::min(workload.result.size(), kMostPrinted)))
    std::cout << value << ' ';
  std::cout << '\n' << std::flush;
  for (long calls = 0; std::cin >> calls;) {
    while (calls-- > 0) workload.call();
    workload.drain();
    std::cout << '\n' << std::flush;
  }
}
