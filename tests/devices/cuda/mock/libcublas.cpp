#include <cstdint>
#include <functional>

#include <cublas_v2.h>

#include "tests/devices/cuda/mock/mock.h"

using copse::stand_in::require;
using namespace copse::detail::cuda;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

struct cublasContext {
  CUstream stream = nullptr;
  bool has_workspace = false, tf32 = false;
};

namespace {

cublasStatus_t attempt(const std::function<void(Driver&)>& body) {
  return copse::stand_in::in_context(body) == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS
                                                           : CUBLAS_STATUS_INVALID_VALUE;
}

Gemm::Matrix matrix(const void* first, std::int64_t leading, std::int64_t stride,
                    cublasOperation_t operation = CUBLAS_OP_N) {
  return {reinterpret_cast<Address>(first), leading, stride, operation == CUBLAS_OP_T};
}

cublasStatus_t multiply(cublasHandle_t handle, Gemm gemm, double alpha, double beta) {
  return attempt([&](Driver& driver) {
    require(handle->stream != nullptr, "a product on the default stream");
    require(handle->has_workspace, "a product with no workspace of its own, which may not repeat");
    require(alpha == 1 && (beta == 0 || beta == 1), "a product with other factors than 0 and 1");
    gemm.accumulates = beta == 1;
    copse::stand_in::multiply(driver, handle->stream->id, gemm, handle->tf32);
  });
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "the mock refuses"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return attempt([&](Driver&) { *handle = new cublasContext; });
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return attempt([&](Driver&) { delete handle; });
}
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return attempt([&](Driver&) { handle->tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH; });
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return attempt([&](Driver&) { *handle = {stream, false, handle->tf32}; });
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t /*bytes*/) {
  return attempt([&](Driver&) {
    require(reinterpret_cast<Address>(workspace) % 256 == 0, "a misaligned workspace");
    handle->has_workspace = true;
  });
}

cublasStatus_t cublasSgemm_64(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b,
                              std::int64_t m, std::int64_t n, std::int64_t k, const float* alpha,
                              const float* a, std::int64_t lda, const float* b, std::int64_t ldb,
                              const float* beta, float* c, std::int64_t ldc) {
  return cublasSgemmStridedBatched_64(handle, of_a, of_b, m, n, k, alpha, a, lda, 0, b, ldb, 0,
                                      beta, c, ldc, 0, 1);
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t of_a,
                               cublasOperation_t of_b, std::int64_t m, std::int64_t n,
                               std::int64_t k, const void* alpha, const void* a,
                               cudaDataType a_type, std::int64_t lda, const void* b,
                               cudaDataType b_type, std::int64_t ldb, const void* beta, void* c,
                               cudaDataType c_type, std::int64_t ldc, cublasComputeType_t sums,
                               cublasGemmAlgo_t /*algorithm*/) {
  if (a_type != CUDA_R_16BF || b_type != CUDA_R_16BF || c_type != CUDA_R_32F ||
      sums != CUBLAS_COMPUTE_32F) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  return multiply(handle,
                  {m, n, k, matrix(a, lda, 0, of_a), matrix(b, ldb, 0, of_b), matrix(c, ldc, 0),
                   false, 1, copse::DType::bfloat16},
                  *static_cast<const float*>(alpha), *static_cast<const float*>(beta));
}

cublasStatus_t cublasSgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t of_a,
                                            cublasOperation_t of_b, std::int64_t m, std::int64_t n,
                                            std::int64_t k, const float* alpha, const float* a,
                                            std::int64_t lda, long long a_stride, const float* b,
                                            std::int64_t ldb, long long b_stride, const float* beta,
                                            float* c, std::int64_t ldc, long long c_stride,
                                            std::int64_t count) {
  return multiply(handle,
                  {m, n, k, matrix(a, lda, a_stride, of_a), matrix(b, ldb, b_stride, of_b),
                   matrix(c, ldc, c_stride), false, count, copse::DType::float32},
                  *alpha, *beta);
}

cublasStatus_t cublasDgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t of_a,
                                            cublasOperation_t of_b, std::int64_t m, std::int64_t n,
                                            std::int64_t k, const double* alpha, const double* a,
                                            std::int64_t lda, long long a_stride, const double* b,
                                            std::int64_t ldb, long long b_stride,
                                            const double* beta, double* c, std::int64_t ldc,
                                            long long c_stride, std::int64_t count) {
  return multiply(handle,
                  {m, n, k, matrix(a, lda, a_stride, of_a), matrix(b, ldb, b_stride, of_b),
                   matrix(c, ldc, c_stride), false, count, copse::DType::float64},
                  *alpha, *beta);
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
