#pragma once

#include <span>
#include <string>

namespace zerobind {

struct SourceFile {
  const char* name;  // as an #include spells it
  const char* text;
};

// Compiles the first file, which may include the others, to machine code for a GPU such as 90 (sm_90).
// It needs no GPU.
std::string compile_cuda(std::span<const SourceFile> files, int architecture);

}  // namespace zerobind
