#pragma once

#include <memory>

#include <cublas_v2.h>

#include "devices/cuda/driver.h"
#include "devices/cuda/nvidia/context.h"

namespace copse::detail::cuda {

/// A handle on cuBLAS for one stream. Making the first loads the library. Used by one thread at a
/// time.
class Cublas {
 public:
  Cublas(const Context& context, CUstream stream, bool tf32);

  void multiply(const Gemm& gemm);

 private:
  struct Api {
    SharedLibrary library = load();

    COPSE_IMPORT(cublasGetStatusString);
    COPSE_IMPORT(cublasCreate);
    COPSE_IMPORT(cublasDestroy);
    COPSE_IMPORT(cublasSetMathMode);
    COPSE_IMPORT(cublasSetStream);
    COPSE_IMPORT(cublasSetWorkspace);
    COPSE_IMPORT(cublasGemmEx_64);
    COPSE_IMPORT(cublasSgemm_64);
    COPSE_IMPORT(cublasSgemmStridedBatched_64);
    COPSE_IMPORT(cublasDgemmStridedBatched_64);
  };
  struct Destroy {
    const Cublas& owner;
    void operator()(cublasHandle_t handle) const {
      owner.context_.call_quietly(owner.api_.cublasDestroy, handle);
    }
  };

  static SharedLibrary load();
  template <class Function, class... Arguments>
  void call(const char* action, Function function, Arguments... arguments) const;

  const Context& context_;
  Api api_;
  Owned<CUdeviceptr> workspace_{context_, context_.cuMemFree};
  std::unique_ptr<cublasContext, Destroy> handle_{nullptr, Destroy{*this}};
};

}  // namespace copse::detail::cuda
