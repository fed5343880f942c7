#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace zerobind {

struct Launch {
  struct Attribute {
    int id;
    std::array<std::byte, 64> value;
    friend bool operator==(const Attribute&, const Attribute&) = default;
  };

  void* function = nullptr;
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  unsigned shared_bytes = 0;
  std::vector<Attribute> attributes;
  std::vector<std::byte> arguments;  // laid out as the kernel sees them
};

// A place in a launch's arguments.
struct Site {
  std::size_t launch;
  std::size_t offset;
  friend bool operator==(Site, Site) = default;
};

// Captured GPU work as plain data. Copies and fills have become kernels, so every address is a kernel argument.
struct Program {
  struct Edge {
    std::size_t from;
    std::size_t to;
    std::uint64_t kind = 0;  // the driver's edge data
    friend auto operator<=>(const Edge&, const Edge&) = default;
  };

  std::vector<Launch> launches;
  std::vector<Edge> edges;
  // What the work uploaded from the host. The sites hold offsets into it, until it has a place on the device.
  std::vector<std::byte> constants;
  std::vector<Site> constant_sites;

  // Each returns the index of the new launch.
  std::size_t run_first(Launch launch);
  std::size_t run_last(Launch launch);
};

inline std::uint64_t read_word(std::span<const std::byte> bytes, std::size_t offset) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return word;
}

inline void write_word(std::span<std::byte> bytes, std::size_t offset, std::uint64_t word) {
  std::memcpy(bytes.data() + offset, &word, sizeof word);
}

}  // namespace zerobind
