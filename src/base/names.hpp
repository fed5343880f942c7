#pragma once

#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace zerobind {

template <class Value>
struct Named {
  const char* name;
  Value value;
};

// The row of a table that has this name. The error for any other lists them all.
template <class Table>
const auto& find_named(const Table& table, std::string_view name, const char* what) {
  std::vector<const char*> names;
  for (const auto& row : table) {
    if (row.name == name) return row;
    names.push_back(row.name);
  }
  fail(Fault::input, what, ": expected one of ", join(names), ", got '", name, "'");
}

}  // namespace zerobind
