#include "state/slot.hpp"

#include <utility>

namespace zerobind::state {

std::vector<Tensor> copy_together(Operation& operation, std::span<const Tensor> from) {
  std::vector<View> sources;
  sources.reserve(from.size());
  for (const Tensor& tensor : from) {
    operation.reads(tensor);
    sources.push_back(tensor.view);
  }
  std::vector<Tensor> copies = operation.create_together(sources);
  std::vector<View> targets;
  targets.reserve(from.size());
  for (const Tensor& copy : copies) targets.push_back(copy.view);
  operation.copy(targets, sources);
  return copies;
}

std::vector<Tensor> zeros_together(Operation& operation, std::span<const View> like) {
  std::vector<Tensor> zeros = operation.create_together(like);
  const Storage* filled = nullptr;
  for (const Tensor& tensor : zeros) {
    if (std::exchange(filled, tensor.storage.get()) == tensor.storage.get()) continue;
    operation.device().fill(filled->data(), filled->bytes(), 0, operation.stream());
  }
  return zeros;
}

}  // namespace zerobind::state
