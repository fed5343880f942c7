// A value as CUDA C++, in the form that kernels/operands.cuh describes.
#pragma once

#include <span>
#include <string>

#include "fuse/plan/value.hpp"

namespace zerobind::fuse {

// Much faster than a stream, which matters when every call has new shapes.
void append_text(std::string& out, const auto&... parts) {
  const auto add = [&]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>)
      out += std::to_string(part);
    else
      out += part;
  };
  (add(parts), ...);
}

// Where the kernel finds one of a value's arrays.
struct Source {
  enum Kind : std::uint8_t { array, number, given } kind;
  std::size_t index;
};

const char* stored_name(ElementType type);
// The members of its type. There is a source for each array.
void write_expression(std::string& out, const Value& value, std::span<const Source> sources, bool stores);

}  // namespace zerobind::fuse
