#include "cuda/fft_plans.cuh"

#include <algorithm>
#include <string>

#include "core/base/error.hpp"
#include "cuda/toolkit_library.hpp"

// Calls a cuFFT function with the types of its header, without linking to the library.
#define GPUIMG_CUFFT(function)                                                          \
  [] {                                                                                  \
    static const auto found = reinterpret_cast<decltype(&function)>(symbol(#function)); \
    return found;                                                                       \
  }()

namespace gpuimg::cuda {
namespace {

constexpr std::size_t plans_kept = 32;

void* open_library() {
  const std::string name = "libcufft.so." + std::to_string(CUFFT_VER_MAJOR);
  if (void* library = open_toolkit_library(name)) return library;
  throw Error(name + " was not found; put the CUDA Toolkit's libraries on LD_LIBRARY_PATH");
}

void* symbol(const char* name) {
  static void* const library = open_library();
  void* const found = dlsym(library, name);
  if (found == nullptr) throw Error(std::string("cuFFT lacks ") + name + "; reinstall it");
  return found;
}

void check(cufftResult status) {
  if (status == CUFFT_SUCCESS) return;
  if (status == CUFFT_ALLOC_FAILED) cuda::check(cudaErrorMemoryAllocation, "cuFFT");
  throw Error("cuFFT failed with code " + std::to_string(status) + "; try --backend cpu");
}

}  // namespace

FftPlans::~FftPlans() {
  for (const Plan& plan : plans_) GPUIMG_CUFFT(cufftDestroy)(plan.handle);
}

const FftPlans::Plan& FftPlans::find_or_make(const FftShape& shape, cufftType type) {
  const auto found = std::find_if(plans_.begin(), plans_.end(), [&](const Plan& plan) {
    return plan.shape == shape && plan.type == type;
  });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }
  if (plans_.size() == plans_kept) {
    device_.wait();
    GPUIMG_CUFFT(cufftDestroy)(plans_.back().handle);
    plans_.pop_back();
  }
  std::vector<long long> lengths;
  for (const int axis : {2, 1, 0}) {
    const bool is_halved = axis == 0 && type != CUFFT_C2C;
    if (is_halved || shape.extent[axis] > 1) lengths.push_back(shape.extent[axis]);
  }
  Plan plan{shape, type};
  check(GPUIMG_CUFFT(cufftCreate)(&plan.handle));
  try {
    check(GPUIMG_CUFFT(cufftSetAutoAllocation)(plan.handle, 0));
    long long in = shape.in_pitch, out = shape.out_pitch;
    const cufftResult status = GPUIMG_CUFFT(cufftMakePlanMany64)(
        plan.handle, static_cast<int>(lengths.size()), lengths.data(), in > 0 ? &in : nullptr, 1,
        in, out > 0 ? &out : nullptr, 1, out, type, shape.batch, &plan.work_bytes);
    // A plan loads kernels and tables. With no room for them, it gives one of these codes too.
    const bool lacks_room = status == CUFFT_INTERNAL_ERROR || status == CUFFT_INVALID_SIZE;
    check(lacks_room ? CUFFT_ALLOC_FAILED : status);
    check(GPUIMG_CUFFT(cufftSetStream)(plan.handle, device_.stream()));
  } catch (const Error&) {
    GPUIMG_CUFFT(cufftDestroy)(plan.handle);
    throw;
  }
  return plans_.emplace_front(plan);
}

Buffer FftPlans::attach_work_area(const Plan& plan) {
  Buffer work = device_.memory().allocate(static_cast<Index>(plan.work_bytes));
  check(GPUIMG_CUFFT(cufftSetWorkArea)(plan.handle, work.get()));
  return work;
}

void FftPlans::forward(const FftShape& shape, float* values, float2* spectra) {
  const Plan& plan = find_or_make(shape, CUFFT_R2C);
  const Buffer work = attach_work_area(plan);
  check(GPUIMG_CUFFT(cufftExecR2C)(plan.handle, values, spectra));
}

void FftPlans::inverse(const FftShape& shape, float2* spectra, float* values) {
  const Plan& plan = find_or_make(shape, CUFFT_C2R);
  const Buffer work = attach_work_area(plan);
  check(GPUIMG_CUFFT(cufftExecC2R)(plan.handle, spectra, values));
}

void FftPlans::transform(const FftShape& shape, float2* in, float2* out, int direction) {
  if (shape.extent.voxels() == 1) return;
  const Plan& plan = find_or_make(shape, CUFFT_C2C);
  const Buffer work = attach_work_area(plan);
  check(GPUIMG_CUFFT(cufftExecC2C)(plan.handle, in, out, direction));
}

}  // namespace gpuimg::cuda
