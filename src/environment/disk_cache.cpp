#include "environment/disk_cache.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <random>

#include "base/error.hpp"

namespace zerobind {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFiles = 1024;

std::string digest(std::string_view bytes) { return text(std::hex, std::hash<std::string_view>{}(bytes)); }

// Empty if the user has no home.
fs::path cache_folder() {
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "zerobind"}, {"HOME", ".cache/zerobind"}}) {
    if (const char* base = std::getenv(variable); base != nullptr && *base == '/') return fs::path(base) / below;
  }
  return {};
}

void remove_oldest_files(const fs::path& folder) {
  std::multimap<fs::file_time_type, fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder)) files.emplace(entry.last_write_time(), entry.path());
  for (; files.size() > kMaxFiles; files.erase(files.begin())) fs::remove(files.begin()->second);
}

}  // namespace

std::string cached_on_disk(std::string_view key, const std::function<std::string()>& make) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return make();
  const fs::path path = folder / digest(key);
  std::ifstream file(path, std::ios::binary);
  std::string checksum;
  std::ostringstream stored;
  if (std::getline(file, checksum) && stored << file.rdbuf() && digest(stored.view()) == checksum) return stored.str();

  std::string made = make();
  ignoring_errors([&] {
    fs::create_directories(folder);
    // Renamed into place, so that another process never reads half of it.
    const fs::path partial = text(path.native(), '.', std::random_device{}());
    std::ofstream(partial, std::ios::binary) << digest(made) << '\n' << made;
    fs::rename(partial, path);
    remove_oldest_files(folder);
  });
  return made;
}

}  // namespace zerobind
