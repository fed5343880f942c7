#include "environment/library_twin.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <span>

#include "base/view.hpp"

namespace zerobind {

LibraryTwin::LibraryTwin(const std::filesystem::path& original) : original_(original, O_RDONLY) {
  for (ssize_t sent = 1; sent > 0;) {
    sent = sendfile(copy_.descriptor(), original_.descriptor(), nullptr, std::size_t{1} << 30U);
    check_system(sent, original);
  }
}

void LibraryTwin::share_pages_with_original() {
  void* library = dlopen(path().c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  link_map* loaded = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  const std::byte* base = pointer_to(loaded->l_addr);
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(base);
  const auto page = static_cast<std::size_t>(getpagesize());
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(base + header->e_phoff), header->e_phnum)) {
    // Whole pages only, since the first and the last may also belong to a neighbour.
    const std::size_t first = round_up(segment.p_offset, page);
    const std::size_t end = (segment.p_offset + segment.p_filesz) / page * page;
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0 || first >= end) continue;
    void* address = pointer_to(loaded->l_addr + segment.p_vaddr + first - segment.p_offset);
    const int protection = PROT_READ | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    const auto offset = static_cast<off_t>(first);
    if (mmap(address, end - first, protection, MAP_PRIVATE | MAP_FIXED, original_.descriptor(), offset) == address) {
      fallocate(copy_.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                static_cast<off_t>(end - first));
    }
  }
}

}  // namespace zerobind
