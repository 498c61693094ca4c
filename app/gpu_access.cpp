#include "app/gpu_access.hpp"

#include "core/base/error.hpp"
#include "cuda/cuda_backend.hpp"

namespace gpuimg {

GpuAccess gpu_access() {
#ifdef GPUIMG_HAS_CUDA
  return {make_cuda_backend, list_gpus};
#else
  static constexpr const char* reason = "this build was made without CUDA";
  return {
      [](const BackendOptions&) -> std::unique_ptr<Backend> { throw BackendUnavailable(reason); },
      []() -> std::vector<GpuSummary> { throw BackendUnavailable(reason); }};
#endif
}

}  // namespace gpuimg
