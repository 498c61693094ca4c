#pragma once

#include <cufft.h>

#include <list>

#include "cuda/device.cuh"

namespace gpuimg::cuda {

// A batch of unscaled transforms. The half spectrum of real values is x / 2 + 1 wide.
struct FftShape {
  Extent extent;
  Index batch = 1;
  // From one line of complex values to the next; 0 for dense.
  Index in_pitch = 0, out_pitch = 0;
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
  // Complex to complex, in place or not. A single value can only be transformed in place.
  void transform(const FftShape& shape, float2* in, float2* out, int direction);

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
