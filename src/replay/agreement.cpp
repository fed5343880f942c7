#include "replay/agreement.hpp"

#include <cmath>
#include <limits>

#include "device/cuda/cuda_device.hpp"
#include "device/cuda/launch.hpp"

namespace zerobind::replay {

bool are_identical(Operation& operation, ort::Operands first, ort::Operands second) {
  auto& device = static_cast<CudaDevice&>(operation.device());
  std::byte* flag = operation.temporary(device.id(), ElementType::uint8, {}).data;
  device.fill(flag, 1, 0, operation.stream());
  for (std::size_t i = 0; i < first.size(); ++i) {
    start(device.kernels().compare({first[i].view.data, second[i].view.data, first[i].view.bytes()}, flag),
          operation.stream());
  }
  std::byte differs{};
  device.transfer({&differs, flag, 1}, operation.stream());
  operation.wait();
  return differs == std::byte{};
}

bool agree_within_rounding(Operation& operation, ort::Operands first, ort::Operands second) {
  return std::ranges::equal(first, second, [&](const model::Operand& a, const model::Operand& b) {
    const double allowed = size_of(a.view.type) == 2 ? 2e-2 : 1e-4;
    return difference(operation.copy_to(kHost, a.view), operation.copy_to(kHost, b.view)) <= allowed;
  });
}

double difference(const View& first, const View& second) {
  constexpr double kUnlike = std::numeric_limits<double>::infinity();
  if (first.shape != second.shape) return kUnlike;
  const std::size_t element = size_of(first.type);
  double largest = 0;
  double worst = 0;
  for (std::size_t at = 0, end = first.bytes(); at < end; at += element) {
    const auto a = read_real(first.type, first.data + at);
    const auto b = read_real(first.type, second.data + at);
    if (a && std::isfinite(*a)) largest = std::max(largest, std::abs(*a));
    if (std::memcmp(first.data + at, second.data + at, element) == 0) continue;
    if (!a || !b || !std::isfinite(*a - *b)) return kUnlike;
    worst = std::max(worst, std::abs(*a - *b));
  }
  return worst == 0 ? 0 : worst / largest;
}

}  // namespace zerobind::replay
