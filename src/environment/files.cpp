#include "environment/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/error.hpp"

namespace zerobind {

namespace fs = std::filesystem;

void check_system(long result, const fs::path& subject) {
  if (result == -1) fail(Fault::setup, "could not use ", subject, ": ", std::strerror(errno));
}

fs::path path_of_descriptor(int descriptor) { return text("/proc/self/fd/", descriptor); }

File::File(const fs::path& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC)) {
  check_system(descriptor_, path);
}

File::File() : descriptor_(memfd_create("zerobind", MFD_CLOEXEC)) { check_system(descriptor_, "memfd_create"); }

File::~File() { close(descriptor_); }

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "zerobind-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail(Fault::setup, "could not create ", name, ": ", std::strerror(errno), ". Set TMPDIR to a writable folder.");
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  ignoring_errors([&] { fs::remove_all(path_); });
}

}  // namespace zerobind
