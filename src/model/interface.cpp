#include "model/interface.hpp"

namespace zerobind::model {

bool TensorSpec::admits(const Dims& actual) const {
  return !shape || std::ranges::equal(*shape, actual, [](std::int64_t declared, std::int64_t size) {
    return declared < 0 || declared == size;
  });
}

std::string TensorSpec::describe_shape() const {
  if (!shape) return "[...]";
  std::vector<std::string> axes = symbols;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].empty()) axes[axis] = (*shape)[axis] < 0 ? "?" : text((*shape)[axis]);
  }
  return text('[', join(axes), ']');
}

}  // namespace zerobind::model
