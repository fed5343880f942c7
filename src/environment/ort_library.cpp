#include "environment/ort_library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/scope_exit.hpp"
#include "environment/files.hpp"
#include "environment/finding.hpp"
#include "environment/libraries.hpp"
#include "environment/library_twin.hpp"

namespace zerobind {
namespace {

namespace fs = std::filesystem;

OrtLibrary open_ort() {
  fs::path name = "libonnxruntime.so.1";
  if (const char* chosen = std::getenv("ZEROBIND_ORT_LIBRARY"); chosen != nullptr && *chosen != '\0') {
    name = chosen;
  } else if (const auto found = find_libraries("libonnxruntime.so"); !found.empty()) {
    name = found.front();
  }
  // Its uploader's thread hangs a forked child at exit.
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  // ORT looks for providers beside the path that it was opened by, and a descriptor's path can be redirected.
  const bool is_python = dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr;
  const int folder = is_python && fs::exists(name) ? open(name.parent_path().c_str(), O_PATH | O_CLOEXEC) : -1;
  void* handle = dlopen((folder < 0 ? name : path_of_descriptor(folder) / name.filename()).c_str(), RTLD_LAZY);
  if (handle != nullptr) return {handle, fs::absolute(folder < 0 ? path_of_library(handle) : name), folder};
  const std::string problem = text("ONNX Runtime could not be loaded: ", dlerror(), ".");
  close(folder);
  throw SetupFault(problem,
                   "Run `pip install onnxruntime-gpu`, or set ZEROBIND_ORT_LIBRARY to the path of libonnxruntime.so.");
}

void redirect(int descriptor, const fs::path& folder) {
  const File opened(folder, O_PATH);
  check_system(dup3(opened.descriptor(), descriptor, O_CLOEXEC), folder);
}

}  // namespace

const OrtLibrary& ort_library() {
  static const auto* library = new OrtLibrary(open_ort());
  return *library;
}

void load_own_cuda_provider(const std::function<void()>& load) {
  const OrtLibrary& library = ort_library();
  if (library.folder < 0) return load();

  // A core leaves its address in this small library, for the next provider that loads.
  constexpr const char* kMailbox = "libonnxruntime_providers_shared.so";
  void* mailbox = dlopen(kMailbox, RTLD_LAZY | RTLD_NOLOAD);
  const auto function = [&](const char* name) { return find_symbol(mailbox, name, kMailbox, kReinstallOrt); };
  void* pythons_core = mailbox != nullptr ? reinterpret_cast<void* (*)()>(function("Provider_GetHost"))() : nullptr;

  LibraryTwin twin(library.cuda_provider());
  const TemporaryFolder folder;
  fs::create_symlink(twin.path(), folder.path() / library.cuda_provider().filename());
  fs::create_symlink(
      mailbox != nullptr ? fs::canonical(path_of_library(mailbox)) : library.path.parent_path() / kMailbox,
      folder.path() / kMailbox);
  redirect(library.folder, folder.path());
  const ScopeExit restore([&] {
    if (pythons_core != nullptr) reinterpret_cast<void (*)(void*)>(function("Provider_SetHost"))(pythons_core);
    redirect(library.folder, library.path.parent_path());
  });
  load();
  twin.share_pages_with_original();
}

}  // namespace zerobind
