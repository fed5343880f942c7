#include "environment/cudnn.hpp"

#include "environment/finding.hpp"

namespace zerobind::cudnn {

void* Library::symbol(const char* name) {
  return find_symbol(open_library("libcudnn.so.9"), name, "cuDNN", kInstallCuda);
}

const Library& library() {
  static const Library loaded;
  return loaded;
}

std::shared_ptr<void> create_handle() {
  void* handle = nullptr;
  ZB_CUDNN(cudnnCreate, &handle);
  return {handle, library().cudnnDestroy};
}

Descriptor create(Kind kind) {
  void* descriptor = nullptr;
  ZB_CUDNN(cudnnBackendCreateDescriptor, kind, &descriptor);
  return {descriptor, library().cudnnBackendDestroyDescriptor};
}

Descriptor make(Kind kind, std::initializer_list<Attribute> attributes) {
  Descriptor descriptor = create(kind);
  for (const auto& [name, type, values] : attributes) {
    if (values.count > 0)
      ZB_CUDNN(cudnnBackendSetAttribute, descriptor.get(), name, type, static_cast<std::int64_t>(values.count),
               values.first);
  }
  return library().cudnnBackendFinalize(descriptor.get()) == 0 ? descriptor : nullptr;
}

}  // namespace zerobind::cudnn
