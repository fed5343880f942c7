#pragma once

#include <string>
#include <vector>

namespace zerobind {

// Compiles CUDA C++ to machine code for a GPU such as 90 (sm_90). It needs no GPU. The source may include any .cu or
// .cuh file of this library, and no standard header. Results are cached on disk.
std::string compile_cuda(const std::string& source, int architecture);
// Several at once, on as many threads.
std::vector<std::string> compile_cuda(const std::vector<std::string>& sources, int architecture);

}  // namespace zerobind
