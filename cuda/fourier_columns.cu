#include "core/base/error.hpp"
#include "cuda/chirp_fft.cuh"
#include "cuda/for_each_voxel.cuh"
#include "cuda/fourier.cuh"

namespace gpuimg::cuda {
namespace {

float2* as_float2(Frequency* values) { return reinterpret_cast<float2*>(values); }

// Pads or crops columns, whose y is x here, and z is y.
struct CopyColumns {
  const Frequency* in;
  Extent from;
  Frequency* out;
  Extent to;

  __device__ void operator()(Index y, Index z, Index column) const {
    out[(column * to.y + z) * to.x + y] =
        in[(column * from.y + padded_source(z, from.y, to.y)) * from.x +
           padded_source(y, from.x, to.x)];
  }
};

constexpr int gain_threads = 256, gains_per_thread = 4;

// `rows` is the length of a padded column.
template <Profile Shape>
__global__ void __launch_bounds__(gain_threads)
    gains_kernel(const __grid_constant__ Gains gains, const __grid_constant__ ColumnBlock block,
                 const __grid_constant__ MaskBlock mask, float2* values, unsigned rows,
                 BlockGrid grid, float scale) {
  const Offset place = grid.block();
  const unsigned first = place.x * gain_threads * gains_per_thread + threadIdx.x;
  const auto height = static_cast<unsigned>(gains.size.y);
  float2* const column = values + place.y * rows;
  const unsigned number = static_cast<unsigned>(place.y) / static_cast<unsigned>(block.frames);
  float2 loaded[gains_per_thread];
#pragma unroll
  for (int i = 0; i < gains_per_thread; ++i) {
    if (first + i * gain_threads < rows) loaded[i] = column[first + i * gain_threads];
  }
#pragma unroll
  for (int i = 0; i < gains_per_thread; ++i) {
    const unsigned row = first + i * gain_threads;
    if (row >= rows) return;
    const float gain =
        scale * column_gain<Shape>(gains, block, mask, number, row % height, row / height);
    column[row] = {loaded[i].x * gain, loaded[i].y * gain};
  }
}

}  // namespace

void CudaFourier::filter_columns(const ColumnBlock& block, const Gains& gains,
                                 const MaskBlock& mask) {
  const Extent n = gains.size;
  const Extent given{block.height, block.planes.size(), block.runs()};
  const Extent padded{n.y, n.z > 1 ? n.z : given.y, given.z};
  const Index rows = padded.x * padded.y;
  if (rows > INT32_MAX) throw Error("a transform has over 2^31 rows; filter it with --per-plane");
  Buffer copy;
  Frequency* values = block.values;
  if (padded != given) {
    copy = device_.memory().allocate(padded.voxels() * Index{sizeof(Frequency)});
    values = as<Frequency>(copy);
    for_each_voxel(device_, padded, CopyColumns{block.values, given, values, padded});
  }
  const FftShape shape{{n.y, n.z, 1}, padded.voxels() / n.rows()};
  transform_any(device_, plans_, shape, as_float2(values), as_float2(values), CUFFT_FORWARD);
  const BlockGrid grid({rows, padded.z, 1}, gain_threads * gains_per_thread, 1);
  with_profile(gains.profile, [&]<Profile Shape>(std::integral_constant<Profile, Shape>) {
    device_.launch(gains_kernel<Shape>, grid.count, gain_threads, 0, gains, block, mask,
                   as_float2(values), static_cast<unsigned>(rows), grid,
                   1 / static_cast<float>(n.voxels()));
  });
  transform_any(device_, plans_, shape, as_float2(values), as_float2(values), CUFFT_INVERSE);
  if (copy) for_each_voxel(device_, given, CopyColumns{values, padded, block.values, given});
}

Index CudaFourier::columns_bytes(Extent transform, Index padded_rows, Index columns) const {
  const Index factor = 1 + std::max(work_factor(transform.y), work_factor(transform.z));
  return factor * columns * padded_rows * Index{sizeof(float2)};
}

}  // namespace gpuimg::cuda
