#include "environment/libraries.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <algorithm>
#include <fstream>
#include <mutex>

#include "environment/finding.hpp"

namespace zerobind {
namespace {

std::mutex directories_mutex;
std::vector<std::filesystem::path> directories;

template <class Record>
Record read_at(std::ifstream& file, std::uint64_t offset) {
  Record record{};
  file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

}  // namespace

void add_library_directory(const std::filesystem::path& directory) {
  const std::scoped_lock lock(directories_mutex);
  if (std::ranges::find(directories, directory) == directories.end()) directories.push_back(directory);
}

std::vector<std::filesystem::path> find_libraries(std::string_view prefix) {
  const std::scoped_lock lock(directories_mutex);
  std::vector<std::filesystem::path> found;
  for (const auto& directory : directories) {
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(directory, missing)) {
      if (entry.path().filename().native().starts_with(prefix)) found.push_back(entry.path());
    }
  }
  return found;
}

void* open_library(const std::string& name) {
  if (void* loaded = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return loaded;
  const auto found = find_libraries(name);
  return dlopen(found.empty() ? name.c_str() : found.front().c_str(), RTLD_LAZY);
}

std::vector<std::string> needed_libraries(const std::filesystem::path& library) {
  std::ifstream file(library, std::ios::binary);
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  const auto section = [&](std::uint64_t index) {
    return read_at<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  std::vector<std::string> names;
  for (unsigned index = 0; file && index < header.e_shnum; ++index) {
    const Elf64_Shdr dynamic = section(index);
    if (dynamic.sh_type != SHT_DYNAMIC) continue;
    const std::uint64_t strings = section(dynamic.sh_link).sh_offset;
    for (std::uint64_t at = 0; file && at < dynamic.sh_size; at += sizeof(Elf64_Dyn)) {
      const auto entry = read_at<Elf64_Dyn>(file, dynamic.sh_offset + at);
      if (entry.d_tag != DT_NEEDED) continue;
      file.seekg(static_cast<std::streamoff>(strings + entry.d_un.d_val));
      std::getline(file, names.emplace_back(), '\0');
    }
  }
  if (!file || names.empty()) throw SetupFault(text(library.native(), " is damaged."), kReinstallOrt);
  return names;
}

std::filesystem::path path_of_library(void* library) {
  link_map* loaded = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  return loaded->l_name;
}

void* find_symbol(void* library, const char* name, std::string_view library_name, std::string_view fix) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) throw SetupFault(text(library_name, " is too old: it lacks ", name, "."), std::string(fix));
  return symbol;
}

void check_status(int status, const char* function) {
  if (status != 0) fail(Fault::other, function, " failed with status ", status);
}

}  // namespace zerobind
