#include "state/slot.hpp"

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
  if (zeros.empty()) return zeros;
  const Storage& storage = *zeros[0].storage;
  operation.device().fill(storage.data(), storage.bytes(), 0, operation.stream());
  return zeros;
}

}  // namespace zerobind::state
