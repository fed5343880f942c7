#include "fuse/gemm.hpp"

#include "device/kernel.hpp"
#include "environment/cublas.hpp"

namespace zerobind::fuse {
namespace {

constexpr int kDefaultAlgorithm = -1;

int cuda_type(ElementType type) {
  constexpr int kBfloat16 = 14;
  if (type == ElementType::bfloat16) return kBfloat16;
  return type == ElementType::float32 ? 0 : (type == ElementType::float64 ? 1 : 2);
}

int compute_type(const Gemm& gemm) {
  constexpr int kFloat = 68;
  constexpr int kDouble = 70;
  constexpr int kTf32 = 77;
  if (gemm.type == ElementType::float64) return kDouble;
  return gemm.allows_tf32 && gemm.type == ElementType::float32 ? kTf32 : kFloat;
}

const void* scalar(const Gemm& gemm, std::size_t value) {
  static constexpr std::array kFloats{0.0F, 1.0F};
  static constexpr std::array kDoubles{0.0, 1.0};
  return gemm.type == ElementType::float64 ? static_cast<const void*>(&kDoubles.at(value)) : &kFloats.at(value);
}

int narrow(std::int64_t size) { return static_cast<int>(make_extent(size).x); }

}  // namespace

// cuBLAS counts in columns, so it is asked for the transpose of the product.
void Gemm::run(void* cublas_handle, const void* left_data, const void* right_data, void* result_data) const {
  // It takes the host less time.
  if (count == 1) {
    return ZB_CUBLAS(cublasGemmEx, cublas_handle, right.is_transposed, left.is_transposed, narrow(columns),
                     narrow(rows), narrow(depth), scalar(*this, 1), right_data, cuda_type(type), narrow(right.pitch),
                     left_data, cuda_type(type), narrow(left.pitch), scalar(*this, 0), result_data,
                     cuda_type(result_type), narrow(result.pitch), compute_type(*this), kDefaultAlgorithm);
  }
  ZB_CUBLAS(cublasGemmStridedBatchedEx, cublas_handle, right.is_transposed, left.is_transposed, narrow(columns),
            narrow(rows), narrow(depth), scalar(*this, 1), right_data, cuda_type(type), narrow(right.pitch),
            right.matrix_step, left_data, cuda_type(type), narrow(left.pitch), left.matrix_step, scalar(*this, 0),
            result_data, cuda_type(result_type), narrow(result.pitch), result.matrix_step, narrow(count),
            compute_type(*this), kDefaultAlgorithm);
}

void Gemm::run_several(void* cublas_handle, void* const* table, std::int64_t products) const {
  ZB_CUBLAS(cublasGemmBatchedEx, cublas_handle, right.is_transposed, left.is_transposed, narrow(columns), narrow(rows),
            narrow(depth), scalar(*this, 1), table + products, cuda_type(type), narrow(right.pitch), table,
            cuda_type(type), narrow(left.pitch), scalar(*this, 0), table + 2 * products, cuda_type(result_type),
            narrow(result.pitch), narrow(products), compute_type(*this), kDefaultAlgorithm);
}

}  // namespace zerobind::fuse
