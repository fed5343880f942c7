#pragma once

#include <string>

namespace zerobind {

// Compiles CUDA C++ to machine code for a GPU such as 90 (sm_90). It needs no GPU. The source may include any .cu or
// .cuh file of this library, and no standard header. Results are cached on disk.
std::string compile_cuda(const std::string& source, int architecture);

}  // namespace zerobind
