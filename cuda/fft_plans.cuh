#pragma once

#include <cufft.h>

#include <list>

#include "cuda/device.cuh"

namespace gpuimg::cuda {

// A batch of unscaled transforms between dense reals and dense half spectra, x / 2 + 1 wide.
struct FftShape {
  Extent extent;
  Index batch = 1;
  Index real_pitch = 0, complex_pitch = 0;  // From one transform of rows to the next; 0 for dense.
  bool operator==(const FftShape&) const = default;
};

// cuFFT, opened on first use. A plan takes up to 200 ms to make, so the latest ones are kept.
class FftPlans {
 public:
  explicit FftPlans(Device& device) : device_(device) {}
  FftPlans(const FftPlans&) = delete;
  FftPlans& operator=(const FftPlans&) = delete;
  ~FftPlans();

  void forward(const FftShape& shape, float* values, float2* spectra);
  void inverse(const FftShape& shape, float2* spectra, float* values);  // Overwrites the spectra.
  void in_place(const FftShape& shape, float2* values, int direction);  // Complex to complex.

 private:
  struct Plan {
    FftShape shape;
    cufftType type;
    cufftHandle handle = 0;
    std::size_t work_bytes = 0;
  };
  const Plan& find_or_make(const FftShape& shape, cufftType type);
  Buffer attach_work_area(const Plan& plan);

  Device& device_;
  std::list<Plan> plans_;  // Most recently used first.
};

}  // namespace gpuimg::cuda
