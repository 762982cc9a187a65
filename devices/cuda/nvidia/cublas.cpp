#include "devices/cuda/nvidia/cublas.h"

#include "devices/cuda/kernels/block.h"

namespace copse::detail::cuda {
namespace {

/// What cuBLAS recommends for Hopper. Results are repeatable only if each stream has its own.
constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20U;

cublasOperation_t operation(const Gemm::Matrix& matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

SharedLibrary Cublas::load() {
  const std::string name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  return {{name, COPSE_CUDA_LIBRARY_DIR "/" + name}, "cannot load cuBLAS"};
}

template <class Function, class... Arguments>
void Cublas::call(const char* action, Function function, Arguments... arguments) const {
  const cublasStatus_t status = context_.within(function, arguments...);
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail("cuda", "cuBLAS cannot {}: {}", action,
       status == CUBLAS_STATUS_ALLOC_FAILED ? "out of memory" : api_.cublasGetStatusString(status));
}

Cublas::Cublas(const Context& context, CUstream stream, bool tf32) : context_(context) {
  context.call("allocate cuBLAS's workspace", context.cuMemAlloc, &workspace_.handle,
               kWorkspaceBytes);
  cublasHandle_t handle = nullptr;
  call("start", api_.cublasCreate, &handle);
  handle_.reset(handle);
  ExitWatch::arm();
  call("set its precision", api_.cublasSetMathMode, handle,
       tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
  call("set its stream", api_.cublasSetStream, handle, stream);  // This resets the workspace.
  call("set its workspace", api_.cublasSetWorkspace, handle, at<void>(workspace_.handle),
       kWorkspaceBytes);
}

void Cublas::multiply(const Gemm& gemm) {
  const Gemm::Matrix &a = gemm.a, &b = gemm.b, &c = gemm.c;
  const auto batched = [&]<class Real>(auto function, Real one) {
    const Real beta = gemm.accumulates ? 1 : 0;
    call("multiply", function, handle_.get(), operation(a), operation(b), gemm.m, gemm.n, gemm.k,
         &one, at<Real>(a.first), a.leading, a.stride, at<Real>(b.first), b.leading, b.stride,
         &beta, at<Real>(c.first), c.leading, c.stride, gemm.count);
  };
  if (gemm.dtype == DType::float64) return batched(api_.cublasDgemmStridedBatched_64, 1.0);
  if (gemm.count > 1) return batched(api_.cublasSgemmStridedBatched_64, 1.0F);
  const float one = 1;
  const float beta = gemm.accumulates ? 1 : 0;
  if (gemm.dtype == DType::bfloat16) {
    return call("multiply", api_.cublasGemmEx_64, handle_.get(), operation(a), operation(b), gemm.m,
                gemm.n, gemm.k, &one, at<void>(a.first), CUDA_R_16BF, a.leading, at<void>(b.first),
                CUDA_R_16BF, b.leading, &beta, at<void>(c.first), CUDA_R_32F, c.leading,
                CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  }
  call("multiply", api_.cublasSgemm_64, handle_.get(), operation(a), operation(b), gemm.m, gemm.n,
       gemm.k, &one, at<float>(a.first), a.leading, at<float>(b.first), b.leading, &beta,
       at<float>(c.first), c.leading);
}

}  // namespace copse::detail::cuda
