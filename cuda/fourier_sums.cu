// Samples x and −x share their cosine and sine, so both ways are matrix products over half a row.

#include "cuda/fourier_sums.cuh"

#include "cuda/for_each_voxel.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int threads = 256, warps = threads / warp_size;
constexpr Index most_columns = 96;
constexpr Index longest_row = 1 << 15;  // Beyond it, sums in float32 come near the error bound.

constexpr int sum_rows = 32, sum_columns = 16, stretch = 64;
constexpr int wave_rows = 64, wave_width = 4 * warp_size;
static_assert(most_columns * wave_rows * sizeof(float2) <= 48 << 10, "any launch has 48 KiB");

// The cosine and sine for each kept frequency and place, filled up with zeros to whole tiles.
Extent table_extent(const RowPlan& plan) {
  return {round_up(plan.frequencies(), wave_width), round_up(plan.columns, sum_columns), 1};
}

struct FillTable {
  float2* table;
  Index pitch, length, kept;

  __device__ void operator()(Index x, Index k, Index /*z*/) const {
    double sine = 0, cosine = 0;
    if (2 * x <= length && k < kept) sincospi(2.0 * (k * x % length) / length, &sine, &cosine);
    table[k * pitch + x] = {static_cast<float>(cosine), static_cast<float>(sine)};
  }
};

struct Rows {
  View<const float> in;
  Index count;
  int length, kept;
  bool fills;
  float fill;
  const float2* table;
  int table_pitch;

  __device__ float filled(float value) const { return fills && !isfinite(value) ? fill : value; }
  __device__ bool has_mirror(int x) const { return x > 0 && 2 * x < length; }
};

// Each warp sums its own eighth of every stretch, for the whole tile of rows and frequencies.
__global__ void __launch_bounds__(threads, 2)
    sums_kernel(const __grid_constant__ Rows rows, BlockGrid grid, float2* columns, float2* copy,
                float largest_sum, int* non_finite) {
  constexpr int pitch = stretch + 2, step = threads / stretch;
  __shared__ union {
    struct {
      alignas(16) float2 folded[sum_rows][pitch], waves[sum_columns][pitch];
    } tiles;
    float2 parts[warps][sum_columns][sum_rows];
  } shared;
  const Offset block = grid.block();
  const Index top = block.y * sum_rows;
  const int left = block.x * sum_columns, place = threadIdx.x % stretch,
            first = threadIdx.x / stretch;
  const int warp = threadIdx.x / warp_size, row = threadIdx.x % 8, column = threadIdx.x / 8 % 4;

  float2 samples[sum_rows / step], waves[sum_columns / step];
  const auto fetch = [&](int x) {
    const int here = padded_source(min(x, rows.length - 1), rows.in.extent.x, rows.length);
    const int there = padded_source(max(rows.length - max(x, 1), 0), rows.in.extent.x, rows.length);
#pragma unroll
    for (int i = 0; i < sum_rows / step; ++i) {
      const float* line =
          rows.in.data + min(top + first + i * step, rows.count - 1) * rows.in.pitch;
      samples[i] = {__ldg(line + here), __ldg(line + there)};
    }
#pragma unroll
    for (int i = 0; i < sum_columns / step; ++i)
      waves[i] = __ldg(rows.table + (left + first + i * step) * rows.table_pitch + x);
  };

  float2 totals[4][4] = {};
  fetch(place);
  for (int start = 0; 2 * start <= rows.length; start += stretch) {
#pragma unroll
    for (int i = 0; i < sum_rows / step; ++i) {
      const float a = rows.filled(samples[i].x);
      const float b = rows.has_mirror(start + place) ? rows.filled(samples[i].y) : 0;
      shared.tiles.folded[first + i * step][place] = {a + b, b - a};
    }
#pragma unroll
    for (int i = 0; i < sum_columns / step; ++i)
      shared.tiles.waves[first + i * step][place] = waves[i];
    __syncthreads();
    if (2 * (start + stretch) <= rows.length) fetch(start + stretch + place);
    float2 sums[4][4] = {};  // Short sums first, for less rounding.
#pragma unroll
    for (int pair = 0; pair < stretch / warps; pair += 2) {
      const int x = warp * (stretch / warps) + pair;
      float4 values[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        values[i] = reinterpret_cast<const float4&>(shared.tiles.folded[row + 8 * i][x]);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const auto wave = reinterpret_cast<const float4&>(shared.tiles.waves[column + 4 * j][x]);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          sums[i][j].x = fmaf(values[i].z, wave.z, fmaf(values[i].x, wave.x, sums[i][j].x));
          sums[i][j].y = fmaf(values[i].w, wave.w, fmaf(values[i].y, wave.y, sums[i][j].y));
        }
      }
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      totals[i / 4][i % 4].x += sums[i / 4][i % 4].x;
      totals[i / 4][i % 4].y += sums[i / 4][i % 4].y;
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < 16; ++i)
    shared.parts[warp][column + 4 * (i % 4)][row + 8 * (i / 4)] = totals[i / 4][i % 4];
  __syncthreads();
  const int own_row = threadIdx.x % sum_rows;
  if (top + own_row >= rows.count) return;
  for (int k = warp; k < sum_columns && left + k < rows.kept; k += warps) {
    float2 sum{};
#pragma unroll
    for (const auto& part : shared.parts) {
      sum = {sum.x + part[k][own_row].x, sum.y + part[k][own_row].y};
    }
    const Index at = (left + k) * rows.count + top + own_row;
    columns[at] = sum;
    if (copy != nullptr) copy[at] = sum;
    if (left + k == 0 && !(fabsf(sum.x) <= largest_sum)) *non_finite = 1;
  }
}

// The input times `tail`, and waves for whatever else the filter has done to the kept frequencies.
__global__ void __launch_bounds__(threads, 2)
    waves_kernel(const __grid_constant__ Rows rows, BlockGrid grid, const float2* columns,
                 const float2* unfiltered, float tail, View<float> out) {
  constexpr int each = wave_rows / warps;
  extern __shared__ float4 amplitudes[];  // Two rows in each, by frequency and then row.
  const Offset block = grid.block();
  const Index top = block.y * wave_rows;
  for (int i = threadIdx.x; i < rows.kept * wave_rows; i += threads) {
    const int k = i / wave_rows;
    const Index at = k * rows.count + min(top + i % wave_rows, rows.count - 1);
    const float2 value = __ldg(columns + at), old = tail != 0 ? __ldg(unfiltered + at) : float2{};
    const float weight = k == 0 ? 1 : 2, share = tail / static_cast<float>(rows.length);
    reinterpret_cast<float2*>(amplitudes)[i] = {weight * (value.x - share * old.x),
                                                weight * (value.y - share * old.y)};
  }
  __syncthreads();

  const int left = block.x * wave_width + threadIdx.x % warp_size;
  const int first = threadIdx.x / warp_size * each;
  float2 sums[each][4] = {};
#pragma unroll 2
  for (int k = rows.kept - 1; k >= 0; --k) {  // Usually the smallest first.
    float2 waves[4];
#pragma unroll
    for (int j = 0; j < 4; ++j)
      waves[j] = __ldg(rows.table + k * rows.table_pitch + left + j * warp_size);
#pragma unroll
    for (int i = 0; i < each; i += 2) {
      const float4 two = amplitudes[(k * wave_rows + first + i) / 2];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        sums[i][j] = {fmaf(two.x, waves[j].x, sums[i][j].x), fmaf(two.y, waves[j].y, sums[i][j].y)};
        sums[i + 1][j] = {fmaf(two.z, waves[j].x, sums[i + 1][j].x),
                          fmaf(two.w, waves[j].y, sums[i + 1][j].y)};
      }
    }
  }

  // Even ones are x, odd ones −x; -1 where that is no place of the output's.
  int places[8];
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    const int x = left + j / 2 * warp_size, place = j % 2 == 0 ? x : rows.length - x;
    const bool exists = j % 2 == 0 ? 2 * x <= rows.length : rows.has_mirror(x);
    places[j] = exists && place < out.extent.x ? place : -1;
  }
  constexpr int at_once = 2;  // Rows whose loads overlap.
#pragma unroll
  for (int i = 0; i < each; i += at_once) {
    float given[at_once * 8] = {};
    if (tail != 0) {
#pragma unroll
      for (int j = 0; j < at_once * 8; ++j) {
        const Index row = min(top + first + i + j / 8, rows.count - 1);
        given[j] = __ldg(rows.in.data + row * rows.in.pitch + max(places[j % 8], 0));
      }
    }
#pragma unroll
    for (int j = 0; j < at_once * 8; ++j) {
      const Index row = top + first + i + j / 8;
      const auto [even, odd] = sums[i + j / 8][j % 8 / 2];
      const float value = (j % 2 == 0 ? even - odd : even + odd) + tail * rows.filled(given[j]);
      if (row < rows.count && places[j % 8] >= 0) out.data[row * out.pitch + places[j % 8]] = value;
    }
  }
}

class SummedRows final : public RowTransform {
 public:
  SummedRows(Device& device, const RowPlan& plan) : device_(device), plan_(plan) {}

  void forward(View<const float> in, Frequency* columns) override {
    const Rows rows = rows_for(in, in.extent.rows());
    unfiltered_.reset();
    if (plan_.tail != 0) unfiltered_ = allocate(plan_.columns * rows.count);
    const BlockGrid grid({plan_.columns, rows.count, 1}, sum_columns, sum_rows);
    device_.launch(sums_kernel, grid.count, threads, 0, rows, grid,
                   reinterpret_cast<float2*>(columns), as<float2>(unfiltered_), plan_.largest_sum,
                   device_.lower_flag());
  }

  void inverse(View<const float> in, const Frequency* columns, View<float> out) override {
    const Rows rows = rows_for(in, out.extent.rows());
    const BlockGrid grid({plan_.frequencies(), rows.count, 1}, wave_width, wave_rows);
    device_.launch(waves_kernel, grid.count, threads, plan_.columns * wave_rows * sizeof(float2),
                   rows, grid, reinterpret_cast<const float2*>(columns), as<float2>(unfiltered_),
                   plan_.tail, out);
    unfiltered_.reset();
    table_.reset();
  }

  bool met_non_finite() override { return device_.wait_for_flag(); }

 private:
  Buffer allocate(Index values) {
    return device_.memory().allocate(values * Index{sizeof(float2)});
  }

  Rows rows_for(View<const float> in, Index count) {
    const Extent table = table_extent(plan_);
    if (!table_) {
      table_ = allocate(table.voxels());
      for_each_voxel(device_, table,
                     FillTable{as<float2>(table_), table.x, plan_.padded, plan_.columns});
    }
    return {in,
            count,
            static_cast<int>(plan_.padded),
            static_cast<int>(plan_.columns),
            plan_.fill.has_value(),
            plan_.fill.value_or(0),
            as<float2>(table_),
            static_cast<int>(table.x)};
  }

  Device& device_;
  RowPlan plan_;
  Buffer table_, unfiltered_;  // From forward() to inverse().
};

}  // namespace

bool suits_sums(const RowPlan& plan) {
  return fast_length(plan.padded) != plan.padded && plan.padded <= longest_row &&
         plan.columns <= most_columns && plan.columns < plan.frequencies();
}

std::unique_ptr<RowTransform> make_summed_rows(Device& device, const RowPlan& plan) {
  return std::make_unique<SummedRows>(device, plan);
}

Index summed_rows_bytes(const RowPlan& plan, Index rows) {
  return (table_extent(plan).voxels() + plan.columns * rows) * Index{sizeof(float2)};
}

}  // namespace gpuimg::cuda
