#include "cuda/chirp_fft.cuh"

#include "core/ops/fourier/fourier.hpp"
#include "cuda/for_each_voxel.cuh"
#include "cuda/register_fft.cuh"

namespace gpuimg::cuda {
namespace {

// Below these, cuFFT needs no convolution, or does it in one kernel.
constexpr Index least_prime = 128, least_length = 4097;
constexpr Index longest_in_one_kernel = 1 << 14;

bool has_large_prime(Index length) {
  for (Index factor = 2; factor < least_prime; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

// exp(±πi x²/length), and what the lines are convolved with: its conjugate, wrapped round and
// scaled.
struct FillChirps {
  float2 *chirp, *kernel;
  Index length, padded;
  int direction;

  __device__ void operator()(Index x, Index /*y*/, Index /*z*/) const {
    const Index distance = min(x, padded - x);
    double sine = 0, cosine = 0;
    if (distance < length)
      sincospi(1.0 * direction * (distance * distance % (2 * length)) / length, &sine, &cosine);
    chirp[x] = make_float2(cosine, sine);
    kernel[x] = make_float2(cosine / padded, -sine / padded);
  }
};

constexpr int threads = 256, lines_each = 8;

// Multiplies the first `length` values of each line by `factors`, and fills it up with zeros.
__global__ void __launch_bounds__(threads)
    multiply_kernel(View<const float2> in, const float2* factors, View<float2> out,
                    BlockGrid grid) {
  const Offset block = grid.block();
  const Index x = block.x * threads + threadIdx.x, top = block.y * lines_each;
  if (x >= out.extent.x) return;
  const float2 factor = factors[x];
  float2 values[lines_each] = {};
#pragma unroll
  for (int i = 0; i < lines_each; ++i) {
    if (x < in.extent.x && top + i < in.extent.y) values[i] = in.row(top + i, 0)[x];
  }
#pragma unroll
  for (int i = 0; i < lines_each; ++i) {
    if (top + i < in.extent.y) out.row(top + i, 0)[x] = times(values[i], factor);
  }
}

void multiply(const Device& device, View<float2> in, const float2* factors, View<float2> out) {
  const BlockGrid grid(out.extent, threads, lines_each);
  device.launch(multiply_kernel, grid.count, threads, 0, in, factors, out, grid);
}

}  // namespace

void transform_any(Device& device, FftPlans& plans, const FftShape& shape, float2* in, float2* out,
                   int direction) {
  const Index length = shape.extent.x, padded = fast_length(2 * length - 1);
  const Index part_bytes = device.properties().l2CacheSize / 2;
  const Index most = part_bytes / (padded * Index{sizeof(float2)});
  if (shape.extent.rows() > 1 || length < least_length || padded > longest_in_one_kernel ||
      !has_large_prime(length) || std::min(most, shape.batch) < 128) {
    return plans.transform(shape, in, out, direction);
  }
  const Index step = ceil_div(shape.batch, ceil_div(shape.batch, most));
  const Buffer memory = device.memory().allocate((2 + step) * padded * Index{sizeof(float2)});
  float2 *const chirp = as<float2>(memory), *const kernel = chirp + padded,
                *const lines = kernel + padded;
  for_each_voxel(device, {padded}, FillChirps{chirp, kernel, length, padded, direction});
  plans.transform({{padded, 1, 1}, 1}, kernel, kernel, CUFFT_FORWARD);
  for (Index first = 0; first < shape.batch; first += step) {
    const Index count = std::min(step, shape.batch - first);
    const auto part_of = [&](float2* values, Index given_pitch) {
      const Index pitch = given_pitch > 0 ? given_pitch : length;
      return View<float2>{values + first * pitch, {length, count, 1}, pitch, 0};
    };
    const View<float2> work{lines, {padded, count, 1}, padded, 0};
    multiply(device, part_of(in, shape.in_pitch), chirp, work);
    plans.transform({{padded, 1, 1}, count}, lines, lines, CUFFT_FORWARD);
    multiply(device, work, kernel, work);
    plans.transform({{padded, 1, 1}, count}, lines, lines, CUFFT_INVERSE);
    multiply(device, work, chirp, part_of(out, shape.out_pitch));
  }
}

}  // namespace gpuimg::cuda
