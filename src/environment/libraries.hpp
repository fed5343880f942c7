#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace zerobind {

// Adds a folder in which to look for ONNX Runtime and NVIDIA's libraries, ahead of the system's.
void add_library_directory(const std::filesystem::path& directory);

// The files in the added folders whose names start with `prefix`.
std::vector<std::filesystem::path> find_libraries(std::string_view prefix);

// Takes the copy that the process already has, else one from the added folders, else the system's.
// Returns null, with the loader's reason in dlerror(), if there is none. Libraries are never unloaded.
void* open_library(const std::string& name);

// The names in an ELF library's DT_NEEDED entries.
std::vector<std::string> needed_libraries(const std::filesystem::path& library);

std::filesystem::path path_of_library(void* library);
void* find_symbol(void* library, const char* name, std::string_view library_name, std::string_view fix);
// For a library whose functions return 0 on success.
void check_status(int status, const char* function);

}  // namespace zerobind

#define ZB_STRINGIFY(name) #name
// A member that points to the library's function of the same name. NVIDIA's headers rename functions to their
// current versions with macros, which apply to the member, the symbol and each use alike.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ZB_IMPORT(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(symbol(ZB_STRINGIFY(name)))
