#include "environment/nvrtc.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <memory>
#include <span>

#include "environment/disk_cache.hpp"
#include "environment/finding.hpp"
#include "environment/libraries.hpp"

namespace zerobind {
namespace {

struct SourceFile {
  const char* name;  // as an #include spells it
  const char* text;
};

constexpr std::array kFiles{
#include "kernel_files.inc"
};

void* open_nvrtc() {
  // An ORT for CUDA 12 has loaded its own version by now, and that one suits the driver.
  void* library = dlopen("libnvrtc.so.12", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) library = open_library("libnvrtc.so.13");
  if (library == nullptr) throw SetupFault(text("libnvrtc.so.13 could not be loaded (", dlerror(), ")."), kInstallCuda);
  return library;
}

class Nvrtc {
  void* library_ = open_nvrtc();
  void* symbol(const char* name) const { return find_symbol(library_, name, "NVRTC", kInstallCuda); }

 public:
  ZB_IMPORT(nvrtcVersion);
  ZB_IMPORT(nvrtcCreateProgram);
  ZB_IMPORT(nvrtcDestroyProgram);
  ZB_IMPORT(nvrtcCompileProgram);
  ZB_IMPORT(nvrtcGetProgramLogSize);
  ZB_IMPORT(nvrtcGetProgramLog);
  ZB_IMPORT(nvrtcGetCUBINSize);
  ZB_IMPORT(nvrtcGetCUBIN);
};

template <class GetSize, class Get>
std::string read_result(nvrtcProgram program, GetSize get_size, Get get) {
  std::size_t size = 0;
  get_size(program, &size);
  std::string result(size, '\0');
  get(program, result.data());
  return result;
}

std::string compile(const Nvrtc& nvrtc, const std::string& source, std::span<const char* const> options) {
  std::array<const char*, kFiles.size()> names{};
  std::array<const char*, kFiles.size()> texts{};
  std::ranges::transform(kFiles, names.begin(), &SourceFile::name);
  std::ranges::transform(kFiles, texts.begin(), &SourceFile::text);
  nvrtcProgram program = nullptr;
  nvrtc.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", kFiles.size(), texts.data(), names.data());
  const std::unique_ptr<nvrtcProgram, decltype(nvrtc.nvrtcDestroyProgram)> owner(&program, nvrtc.nvrtcDestroyProgram);
  if (nvrtc.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS) {
    fail(Fault::setup, "NVRTC could not compile a kernel with ", options[0], ": ",
         read_result(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog));
  }
  return read_result(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
}

}  // namespace

std::string compile_cuda(const std::string& source, int architecture) {
  static const Nvrtc nvrtc;
  const std::string target = text("--gpu-architecture=sm_", architecture);
  const std::array options{target.c_str(), "--std=c++20", "--device-as-default-execution-space"};
  int major = 0;
  int minor = 0;
  nvrtc.nvrtcVersion(&major, &minor);
  std::string key = text(major, '.', minor, join(options), source);
  for (const SourceFile& file : kFiles) key += file.text;
  return cached_on_disk(key, [&] { return compile(nvrtc, source, options); });
}

std::vector<std::string> compile_cuda(const std::vector<std::string>& sources, int architecture) {
  constexpr std::size_t kMostThreads = 8;
  std::vector<std::string> compiled(sources.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < sources.size(); i = next++) compiled[i] = compile_cuda(sources[i], architecture);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < std::min(sources.size(), kMostThreads); ++i) helpers.push_back(std::async(work));
  work();
  for (auto& helper : helpers) helper.get();
  return compiled;
}

}  // namespace zerobind
