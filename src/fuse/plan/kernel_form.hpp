// All that a generated kernel's source depends on. Most plans need only kernels that earlier ones had, and forms are
// much quicker to make and compare than source.
#pragma once

#include <string>

#include "fuse/plan/value.hpp"

namespace zerobind::fuse {

// Much faster than a stream, which matters when every call has new shapes.
std::string spell(const auto&... parts) {
  std::string out;
  const auto add = [&]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>)
      out += std::to_string(part);
    else
      out += part;
  };
  (add(parts), ...);
  return out;
}

// Where the kernel finds one of a value's arrays.
struct Source {
  enum Kind : std::uint8_t { array, number, given } kind;
  ElementType type;
  std::size_t index;

  friend auto operator<=>(const Source&, const Source&) = default;
};

struct Expression {
  std::vector<Term> terms;
  std::vector<Source> sources;  // one for each array
  bool stores;

  friend auto operator<=>(const Expression&, const Expression&) = default;
};

struct KernelForm {
  std::size_t task_bytes = 0;
  // The most tasks that one launch runs.
  unsigned capacity = 1;
  std::string_view header;
  // A type from the header, which calls the expressions by expression_name().
  std::string task;
  std::vector<Expression> expressions;

  friend auto operator<=>(const KernelForm&, const KernelForm&) = default;
};

const char* stored_name(ElementType type);
inline std::string expression_name(std::size_t index) { return spell("Expression", index); }
// CUDA C++, with each expression as kernels/operands.cuh describes it.
std::string write_source(const KernelForm& form);

}  // namespace zerobind::fuse
