// The protocol of the compiled runners, which benchmarks/program_cases.py drives.
#pragma once

#include <functional>
#include <iostream>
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

// Each runner has two of these inputs, and takes them in turn.
inline std::vector<float> input_values(std::size_t count, int number) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<float>(i % 7) / 4 - static_cast<float>(number);
  return values;
}

// Prints the result. Then, for each number that it reads, makes that many calls, waits and prints a line.
inline void serve(const Workload& workload) {
  for (const float value : workload.result) std::cout << value << ' ';
  std::cout << '\n' << std::flush;
  for (long calls = 0; std::cin >> calls;) {
    while (calls-- > 0) workload.call();
    workload.drain();
    std::cout << '\n' << std::flush;
  }
}
