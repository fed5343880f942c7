#pragma once

#include "environment/files.hpp"

namespace zerobind {

// A copy of a library, in memory. The loader loads each file once, so this is how to get a second instance.
class LibraryTwin {
 public:
  explicit LibraryTwin(const std::filesystem::path& original);

  std::filesystem::path path() const { return path_of_descriptor(copy_.descriptor()); }
  // Once it is loaded: maps its read-only parts from the original, and gives back the memory of their copies.
  void share_pages_with_original();

 private:
  File original_;
  File copy_;
};

}  // namespace zerobind
