#include "environment/nvrtc.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <array>
#include <memory>

#include "base/error.hpp"
#include "environment/libraries.hpp"

namespace zerobind {
namespace {

constexpr const char* kAdvice = "Run `pip install 'zerobind[cuda]'`, or put NVRTC's folder on LD_LIBRARY_PATH.";

void* open_nvrtc() {
  // An ORT for CUDA 12 has loaded its own version by now, and that one suits the driver.
  void* library = dlopen("libnvrtc.so.12", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) library = open_library("libnvrtc.so.13");
  if (library == nullptr) fail(Fault::setup, "libnvrtc.so.13 could not be loaded (", dlerror(), "). ", kAdvice);
  return library;
}

class Nvrtc {
  void* library_ = open_nvrtc();
  void* symbol(const char* name) const { return find_symbol(library_, name, kAdvice); }

 public:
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

}  // namespace

std::string compile_cuda(std::span<const SourceFile> files, int architecture) {
  static const Nvrtc nvrtc;
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const SourceFile& header : files.subspan(1)) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  nvrtc.nvrtcCreateProgram(&program, files[0].text, files[0].name, static_cast<int>(names.size()), texts.data(),
                           names.data());
  const std::unique_ptr<nvrtcProgram, decltype(nvrtc.nvrtcDestroyProgram)> owner(&program, nvrtc.nvrtcDestroyProgram);
  const std::string target = text("--gpu-architecture=sm_", architecture);
  const std::array options{target.c_str(), "--std=c++20", "--device-as-default-execution-space"};
  if (nvrtc.nvrtcCompileProgram(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    fail(Fault::setup, "NVRTC could not compile ", files[0].name, " for sm_", architecture, ": ",
         read_result(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog));
  }
  return read_result(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
}

}  // namespace zerobind
