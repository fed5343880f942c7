#include <gtest/gtest.h>

#include "device/cuda/copy_kernels.hpp"
#include "environment/libraries.hpp"

namespace zerobind {
namespace {

TEST(Kernels, CompileForOldAndNewGpus) {
  add_library_directory(NVIDIA_LIBRARIES);
  for (const int architecture : {75, 90, 120}) {
    EXPECT_TRUE(compile_cuda(CopyKernels::sources(), architecture).starts_with("\177ELF")) << architecture;
  }
}

TEST(Kernels, AFailureCarriesTheCompilersWords) {
  add_library_directory(NVIDIA_LIBRARIES);
  try {
    compile_cuda(std::array{SourceFile{"bad.cu", "int x = undeclared;"}}, 90);
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string_view(error.what()).find("undeclared"), std::string_view::npos);
  }
}

}  // namespace
}  // namespace zerobind
