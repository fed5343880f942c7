#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "device/cuda/copy_kernels.hpp"
#include "device/kernel.hpp"
#include "environment/disk_cache.hpp"
#include "environment/nvrtc.hpp"
#include "frames/sample.cuh"
#include "fuse/recurrent_step.cuh"
#include "state/decoder_inputs.cuh"
#include "state/rows.cuh"

namespace zerobind {
namespace {

class Kernels : public testing::Test {
 protected:
  Kernels() { setenv("XDG_CACHE_HOME", mkdtemp(home_.data()), 1); }
  ~Kernels() override { std::filesystem::remove_all(home_); }

  std::filesystem::directory_iterator cached_files() const {
    return std::filesystem::directory_iterator(home_ + "/zerobind");
  }

 private:
  std::string home_ = testing::TempDir() + "/cache-XXXXXX";
};

template <class... Works>
std::vector<std::string> sources_of() {
  return {CopyKernels::kSource, kernel_source(Works::kFile, typeid(Works))...};
}

TEST_F(Kernels, CompileForOldAndNewGpus) {
  for (const std::string& source :
       sources_of<fuse::RecurrentStep<Half, float>, fuse::RecurrentStep<double, double>,
                  frames::Sample<Half, false, false>, frames::Sample<unsigned char, true, false>,
                  frames::Sample<BFloat16, false, true>, frames::MapToSource<float>, state::GatherRows,
                  state::FillMatrix, state::CountPositions<long long>>()) {
    for (const int architecture : {75, 90, 120}) {
      EXPECT_TRUE(compile_cuda(source, architecture).starts_with("\177ELF")) << source << architecture;
    }
  }
}

TEST_F(Kernels, AFailureCarriesTheCompilersWords) {
  try {
    compile_cuda("int x = undeclared;", 90);
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string_view(error.what()).find("undeclared"), std::string_view::npos);
  }
}

TEST_F(Kernels, AreMadeOnceAndAgainIfTheirFileIsDamaged) {
  int made = 0;
  const auto make = [&] { return text("line\n", ++made); };
  EXPECT_EQ(cached_on_disk("key", make), "line\n1");
  EXPECT_EQ(cached_on_disk("key", make), "line\n1");
  std::ofstream(cached_files()->path(), std::ios::app) << "damage";
  EXPECT_EQ(cached_on_disk("key", make), "line\n2");
  EXPECT_EQ(cached_on_disk("key", make), "line\n2");
  EXPECT_EQ(cached_on_disk("another key", make), "line\n3");
}

TEST_F(Kernels, TakeABoundedNumberOfFiles) {
  for (int key = 0; key < 1030; ++key) cached_on_disk(text(key), [] { return "code"; });
  EXPECT_EQ(std::distance(cached_files(), {}), 1024);
}

}  // namespace
}  // namespace zerobind
