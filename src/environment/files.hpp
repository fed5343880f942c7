#pragma once

#include <filesystem>

namespace zerobind {

// Throws a setup error, with errno's words, if a system call returned -1.
void check_system(long result, const std::filesystem::path& subject);

std::filesystem::path path_of_descriptor(int descriptor);

class File {
 public:
  File(const std::filesystem::path& path, int flags);
  // One with no name, in memory.
  File();
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// A private folder that goes with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace zerobind
