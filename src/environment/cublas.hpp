#pragma once

#include <cstddef>

#include "environment/libraries.hpp"

// Declared here because cuBLAS's headers come only with its 400 MB wheel. Each returns 0 on success.
extern "C" {
int cublasSetStream_v2(void* handle, void* stream);
int cublasSetWorkspace_v2(void* handle, void* workspace, std::size_t bytes);
int cublasGemmStridedBatchedEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha,
                               const void* a, int a_type, int a_pitch, long long a_step, const void* b, int b_type,
                               int b_pitch, long long b_step, const void* beta, void* c, int c_type, int c_pitch,
                               long long c_step, int count, int compute_type, int algorithm);
int cublasGemmEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha, const void* a,
                 int a_type, int a_pitch, const void* b, int b_type, int b_pitch, const void* beta, void* c, int c_type,
                 int c_pitch, int compute_type, int algorithm);
int cublasGemmBatchedEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha,
                        void* const* a, int a_type, int a_pitch, void* const* b, int b_type, int b_pitch,
                        const void* beta, void* const* c, int c_type, int c_pitch, int count, int compute_type,
                        int algorithm);
}

namespace zerobind {

// The copy of cuBLAS that ORT uses.
class Cublas {
  static void* symbol(const char* name);

 public:
  ZB_IMPORT(cublasSetStream_v2);
  ZB_IMPORT(cublasSetWorkspace_v2);
  ZB_IMPORT(cublasGemmStridedBatchedEx);
  ZB_IMPORT(cublasGemmEx);
  ZB_IMPORT(cublasGemmBatchedEx);
};

const Cublas& cublas();

}  // namespace zerobind

#define ZB_CUBLAS(function, ...) ::zerobind::check_status(::zerobind::cublas().function(__VA_ARGS__), #function)
