// cuFFT is fastest along contiguous axes, so the kept columns are transposed between the stages.

#include "cuda/fourier.cuh"

#include "core/error.hpp"
#include "core/image/volume.hpp"
#include "cuda/for_each_voxel.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int tile = 32, tile_threads = 256, tile_step = tile_threads / tile;

float2* as_float2(Frequency* values) { return reinterpret_cast<float2*>(values); }

// Rows of half spectra, and their first `kept` columns.
struct Transposition {
  float2* spectra;
  Index pitch, rows, frequencies;
  float2* columns;
  Index kept;
  BlockGrid grid;
};

__global__ void __launch_bounds__(tile_threads)
    to_columns_kernel(Transposition job, int* non_finite) {
  __shared__ float2 values[tile][tile + 1];
  const Offset block = job.grid.block();
  const unsigned lane = threadIdx.x % tile, first = threadIdx.x / tile;
#pragma unroll
  for (unsigned i = first; i < tile; i += tile_step) {
    const Index k = block.x * tile + lane, row = block.y * tile + i;
    if (k < job.kept && row < job.rows) values[i][lane] = job.spectra[row * job.pitch + k];
  }
  __syncthreads();
#pragma unroll
  for (unsigned i = first; i < tile; i += tile_step) {
    const Index k = block.x * tile + i, row = block.y * tile + lane;
    if (k >= job.kept || row >= job.rows) continue;
    const float2 value = values[lane][i];
    job.columns[k * job.rows + row] = value;
    if (k == 0 && !isfinite(value.x)) *non_finite = 1;
  }
}

// The frequencies beyond the kept ones are scaled by `tail` where they lie.
__global__ void __launch_bounds__(tile_threads) to_rows_kernel(Transposition job, float tail) {
  __shared__ float2 values[tile][tile + 1];
  const Offset block = job.grid.block();
  const unsigned lane = threadIdx.x % tile, first = threadIdx.x / tile;
  if (block.x * tile < job.kept) {
#pragma unroll
    for (unsigned i = first; i < tile; i += tile_step) {
      const Index k = block.x * tile + i, row = block.y * tile + lane;
      if (k < job.kept && row < job.rows) values[lane][i] = job.columns[k * job.rows + row];
    }
    __syncthreads();
  }
  const Index k = block.x * tile + lane;
  if (k >= job.frequencies) return;
  float2* const column = job.spectra + (block.y * tile + first) * job.pitch + k;
  const Index rows_left = job.rows - block.y * tile - first;
  float2 results[tile / tile_step] = {};
#pragma unroll
  for (int i = 0; i < tile; i += tile_step) {
    if (k < job.kept) {
      results[i / tile_step] = values[first + i][lane];
    } else if (tail != 0 && i < rows_left) {
      const float2 old = column[i * job.pitch];
      results[i / tile_step] = {old.x * tail, old.y * tail};
    }
  }
#pragma unroll
  for (int i = 0; i < tile; i += tile_step) {
    if (i < rows_left) column[i * job.pitch] = results[i / tile_step];
  }
}

// Pads or crops rows, and replaces what is not finite if asked to.
struct CopyRows {
  View<const float> in;
  View<float> out;
  bool fills;
  float fill;

  __device__ void operator()(Index x, Index y, Index z) const {
    const float value = in.row(y, z)[padded_source(x, in.extent.x, out.extent.x)];
    out.row(y, z)[x] = fills && !isfinite(value) ? fill : value;
  }
};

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
        scale * column_gain<Shape>(gains, block, mask, place.y, row % height, row / height);
    column[row] = {loaded[i].x * gain, loaded[i].y * gain};
  }
}

Index spectrum_pitch(const RowPlan& plan) {
  return round_up(plan.frequencies(), plan.frequencies() >= 128 ? 16 : 1);
}

bool copies_rows(const RowPlan& plan) { return plan.padded > plan.width || plan.fill; }

// cuFFT's work area, in multiples of its data. Other lengths go by Bluestein's longer transforms.
Index work_factor(Index length) { return fast_length(length) == length ? 1 : 8; }

class CudaRows final : public RowTransform {
 public:
  CudaRows(Device& device, FftPlans& plans, const RowPlan& plan)
      : device_(device), plans_(plans), plan_(plan) {}

  void forward(View<const float> in, Frequency* columns) override {
    Volume padded;
    if (copies_rows(plan_)) {
      padded = make_padded(in.extent);
      for_each_voxel(device_, padded.view.extent,
                     CopyRows{in, padded.view, plan_.fill.has_value(), plan_.fill.value_or(0)});
      in = padded.view;
    }
    const Transposition job = transposition(in.extent.rows(), columns, plan_.columns);
    // A one-dimensional forward transform out of place leaves its input alone.
    plans_.forward(shape_for(in), const_cast<float*>(in.data), job.spectra);
    device_.launch(to_columns_kernel, job.grid.count, tile_threads, 0, job, device_.lower_flag());
  }

  void inverse(View<const float> /*in*/, const Frequency* columns, View<float> out) override {
    const Transposition job =
        transposition(out.extent.rows(), const_cast<Frequency*>(columns), plan_.frequencies());
    device_.launch(to_rows_kernel, job.grid.count, tile_threads, 0, job,
                   plan_.tail / static_cast<float>(plan_.padded));
    if (plan_.padded == plan_.width) {
      plans_.inverse(shape_for(out), job.spectra, out.data);
    } else {
      const Volume padded = make_padded(out.extent);
      plans_.inverse(shape_for(padded.view), job.spectra, padded.view.data);
      for_each_voxel(device_, out.extent, CopyRows{padded.view, out, false, 0});
    }
    spectra_.reset();
  }

  bool met_non_finite() override { return device_.wait_for_flag(); }

 private:
  Volume make_padded(Extent extent) {
    return make_volume(device_.memory(), {plan_.padded, extent.y, extent.z});
  }

  // On a GPU no plane has spare rows, so all rows are one batch.
  FftShape shape_for(View<const float> rows) const {
    return {{plan_.padded, 1, 1}, rows.extent.rows(), rows.pitch, spectrum_pitch(plan_)};
  }

  Transposition transposition(Index rows, Frequency* columns, Index covered) {
    const Index pitch = spectrum_pitch(plan_);
    if (!spectra_ || rows != rows_) {
      spectra_.reset();
      spectra_ = device_.memory().allocate(rows * pitch * Index{sizeof(float2)});
      rows_ = rows;
    }
    return {as<float2>(spectra_),
            pitch,
            rows,
            plan_.frequencies(),
            as_float2(columns),
            plan_.columns,
            BlockGrid({covered, rows, 1}, tile, tile)};
  }

  Device& device_;
  FftPlans& plans_;
  RowPlan plan_;
  Buffer spectra_;  // From forward() to inverse(), for the tail.
  Index rows_ = 0;
};

}  // namespace

std::unique_ptr<RowTransform> CudaFourier::make_rows(const RowPlan& plan) {
  return std::make_unique<CudaRows>(device_, plans_, plan);
}

void CudaFourier::filter_columns(const ColumnBlock& block, const Gains& gains,
                                 const MaskBlock& mask) {
  const Extent n = gains.size;
  const Extent given{block.height, block.planes.size(), block.columns.size()};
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
  if (n.rows() > 1) plans_.in_place(shape, as_float2(values), CUFFT_FORWARD);
  const BlockGrid grid({rows, padded.z, 1}, gain_threads * gains_per_thread, 1);
  with_profile(gains.profile, [&]<Profile Shape>(std::integral_constant<Profile, Shape>) {
    device_.launch(gains_kernel<Shape>, grid.count, gain_threads, 0, gains, block, mask,
                   as_float2(values), static_cast<unsigned>(rows), grid,
                   1 / static_cast<float>(n.voxels()));
  });
  if (n.rows() > 1) plans_.in_place(shape, as_float2(values), CUFFT_INVERSE);
  if (copy) for_each_voxel(device_, given, CopyColumns{values, padded, block.values, given});
}

Index CudaFourier::rows_bytes(const RowPlan& plan, Index rows) const {
  const Index spectra = rows * spectrum_pitch(plan) * Index{sizeof(float2)};
  return (1 + work_factor(plan.padded) + (copies_rows(plan) ? 1 : 0)) * spectra;
}

Index CudaFourier::columns_bytes(Extent transform, Index padded_rows, Index columns) const {
  const Index factor = 1 + std::max(work_factor(transform.y), work_factor(transform.z));
  return factor * columns * padded_rows * Index{sizeof(float2)};
}

}  // namespace gpuimg::cuda
