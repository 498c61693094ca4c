// cuFFT's complex transforms along a contiguous axis run at the speed of a copy; its real ones take
// up to twice as long. So real rows go through it as complex lines: an even row with its odd
// samples as the imaginary part, or else two rows together. The transposition to columns, which has
// to touch every kept value anyway, takes the two parts apart again.

#include "cuda/chirp_fft.cuh"
#include "cuda/for_each_voxel.cuh"
#include "cuda/fourier.cuh"
#include "cuda/fourier_sums.cuh"
#include "cuda/register_fft.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int tile = 32, tile_threads = 256, tile_step = tile_threads / tile;

// Complex lines that hold real rows, and the rows' first `kept` frequencies as columns.
struct Lines {
  bool halved;  // A line is one row at half its length; else two rows.
  Index length, count;
  Index rows, kept;
  float2* values = nullptr;
  float2* columns = nullptr;

  Lines(const RowPlan& plan, Index row_count)
      : halved(plan.padded % 2 == 0 && plan.padded > 2),
        length(halved ? plan.padded / 2 : plan.padded),
        count(halved ? row_count : ceil_div(row_count, 2)),
        rows(row_count),
        kept(plan.columns) {}

  Index bytes() const { return count * length * Index{sizeof(float2)}; }

  // A line's frequencies k and −k make two of the rows'. This is where `part` 0 or 1 of those lies
  // in the columns, or null if it is not kept.
  __device__ float2* in_columns(int part, Index k, Index line) const {
    const Index column = halved && part == 1 ? length - k : k,
                row = halved ? line : 2 * line + part;
    return 2 * k <= length && column < kept && row < rows ? columns + column * rows + row : nullptr;
  }

  __device__ float& sample(Index x, Index row) const {
    return halved ? (&values[row * length].x)[x] : (&values[row / 2 * length + x].x)[row % 2];
  }

  __device__ float2 twiddle(Index k) const {
    float2 turn;
    sincospif(-static_cast<float>(k) / static_cast<float>(length), &turn.y, &turn.x);
    return turn;
  }
};

struct Parts {
  float2 first, second;
};

__device__ __forceinline__ Parts split(float2 here, float2 mirrored, bool halved, float2 twiddle) {
  const float2 real{(here.x + mirrored.x) / 2, (here.y - mirrored.y) / 2};
  const float2 imaginary{(here.y + mirrored.y) / 2, (mirrored.x - here.x) / 2};
  if (!halved) return {real, imaginary};
  const float2 turned = times(imaginary, twiddle);
  return {{real.x + turned.x, real.y + turned.y}, {real.x - turned.x, turned.y - real.y}};
}

// The reverse, scaled as an unscaled inverse transform of the whole row needs it.
__device__ __forceinline__ Parts merge(float2 first, float2 second, bool halved, float2 twiddle) {
  const float2 real = halved ? float2{first.x + second.x, first.y - second.y} : first;
  const float2 imaginary =
      halved ? times_conjugate({first.x - second.x, first.y + second.y}, twiddle) : second;
  return {{real.x - imaginary.y, real.y + imaginary.x},
          {real.x + imaginary.y, imaginary.x - real.y}};
}

__global__ void __launch_bounds__(tile_threads)
    to_columns_kernel(const __grid_constant__ Lines lines, BlockGrid grid, float largest_sum,
                      int* non_finite) {
  __shared__ float2 parts[2][tile][tile + 1];
  const Offset block = grid.block();
  const unsigned lane = threadIdx.x % tile, first = threadIdx.x / tile;
  if (const Index k = block.x * tile + lane; 2 * k <= lines.length && k < lines.kept) {
    const float2 twiddle = lines.twiddle(k);
#pragma unroll
    for (int i = 0; i < tile; i += tile_step) {
      const Index line = min(block.y * tile + first + i, lines.count - 1);
      const float2* values = lines.values + line * lines.length;
      const Parts two =
          split(__ldg(values + k), __ldg(values + mirrored_frequency(k, lines.length)),
                lines.halved, twiddle);
      parts[0][first + i][lane] = two.first;
      parts[1][first + i][lane] = two.second;
      if (k == 0 && !(fabsf(two.first.x) <= largest_sum && fabsf(two.second.x) <= largest_sum))
        *non_finite = 1;
    }
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < tile; i += tile_step) {
    const Index k = block.x * tile + first + i;
    const int count = lines.halved && 2 * k == lines.length ? 1 : 2;
    for (int part = 0; part < count; ++part) {
      if (float2* target = lines.in_columns(part, k, block.y * tile + lane)) {
        *target = parts[part][lane][first + i];
      }
    }
  }
}

// The frequencies beyond the kept ones are the lines' own, times `tail`.
__global__ void __launch_bounds__(tile_threads)
    to_lines_kernel(const __grid_constant__ Lines lines, BlockGrid grid, float tail) {
  constexpr int each = tile / tile_step;
  __shared__ float2 parts[2][tile][tile + 1];
  const Offset block = grid.block();
  const unsigned lane = threadIdx.x % tile, first = threadIdx.x / tile;
  const Index k = block.x * tile + lane, mirrored = mirrored_frequency(k, lines.length);
  const Index lines_left = 2 * k <= lines.length ? lines.count - block.y * tile - first : 0;
  float2* const values = lines.values + (block.y * tile + first) * lines.length;
  Parts own[each] = {};
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const float2* line = values + i * tile_step * lines.length;
    if (tail != 0 && i * tile_step < lines_left) own[i] = {line[k], line[mirrored]};
  }
  if (block.x * tile < lines.kept) {
#pragma unroll
    for (int i = 0; i < 2 * each; ++i) {
      const unsigned column = first + i / 2 * tile_step;
      const float2* source =
          lines.in_columns(i % 2, block.x * tile + column, block.y * tile + lane);
      parts[i % 2][lane][column] = source != nullptr ? __ldg(source) : float2{};
    }
    __syncthreads();
  }
  const float2 twiddle = lines.twiddle(k);
  const bool keeps_second = (lines.halved ? lines.length - k : k) < lines.kept;
#pragma unroll
  for (int i = 0; i < each; ++i) {
    if (i * tile_step >= lines_left) return;
    const auto [a, b] = split(own[i].first, own[i].second, lines.halved, twiddle);
    const unsigned row = first + i * tile_step;
    const Parts result = merge(
        k < lines.kept ? parts[0][row][lane] : float2{a.x * tail, a.y * tail},
        keeps_second ? parts[1][row][lane] : float2{b.x * tail, b.y * tail}, lines.halved, twiddle);
    float2* const line = values + i * tile_step * lines.length;
    line[k] = result.first;
    if (mirrored != k) line[mirrored] = result.second;
  }
}

// Pads the rows, and replaces what is not finite if asked to. A row beyond the last is zeros.
struct Gather {
  View<const float> in;
  Lines lines;
  Index padded;
  bool fills;
  float fill;

  __device__ void operator()(Index x, Index row, Index /*z*/) const {
    const float value =
        row < lines.rows ? in.data[row * in.pitch + padded_source(x, in.extent.x, padded)] : 0;
    lines.sample(x, row) = fills && !isfinite(value) ? fill : value;
  }
};

struct Scatter {
  Lines lines;
  View<float> out;

  __device__ void operator()(Index x, Index row, Index /*z*/) const {
    out.data[row * out.pitch + x] = lines.sample(x, row);
  }
};

// On a GPU no plane has spare rows, so all rows of a view are one batch.
class CudaRows final : public RowTransform {
 public:
  CudaRows(Device& device, FftPlans& plans, const RowPlan& plan)
      : device_(device), plans_(plans), plan_(plan) {}

  void forward(View<const float> in, Frequency* columns) override {
    const Lines lines = lines_for(in.extent.rows(), columns);
    if (rows_are_lines(lines) && !plan_.fill) {
      // Out of place, a complex transform leaves its input alone.
      auto* const rows = reinterpret_cast<float2*>(const_cast<float*>(in.data));
      transform_any(device_, plans_,
                    {{lines.length, 1, 1}, lines.count, in.pitch / 2, lines.length}, rows,
                    lines.values, CUFFT_FORWARD);
    } else {
      for_each_voxel(
          device_, {plan_.padded, lines.count * (lines.halved ? 1 : 2), 1},
          Gather{in, lines, plan_.padded, plan_.fill.has_value(), plan_.fill.value_or(0)});
      in_place(lines, CUFFT_FORWARD);
    }
    const BlockGrid grid({std::min(lines.length / 2 + 1, lines.kept), lines.count, 1}, tile, tile);
    device_.launch(to_columns_kernel, grid.count, tile_threads, 0, lines, grid, plan_.largest_sum,
                   device_.lower_flag());
  }

  void inverse(View<const float> /*in*/, const Frequency* columns, View<float> out) override {
    const Lines lines = lines_for(out.extent.rows(), const_cast<Frequency*>(columns));
    const BlockGrid grid({lines.length / 2 + 1, lines.count, 1}, tile, tile);
    device_.launch(to_lines_kernel, grid.count, tile_threads, 0, lines, grid,
                   plan_.tail / static_cast<float>(plan_.padded));
    if (rows_are_lines(lines)) {
      transform_any(device_, plans_,
                    {{lines.length, 1, 1}, lines.count, lines.length, out.pitch / 2}, lines.values,
                    reinterpret_cast<float2*>(out.data), CUFFT_INVERSE);
    } else {
      in_place(lines, CUFFT_INVERSE);
      for_each_voxel(device_, {plan_.width, lines.rows, 1}, Scatter{lines, out});
    }
    memory_.reset();
  }

  bool met_non_finite() override { return device_.wait_for_flag(); }

 private:
  bool rows_are_lines(const Lines& lines) const {
    return lines.halved && plan_.padded == plan_.width;
  }

  void in_place(const Lines& lines, int direction) {
    transform_any(device_, plans_, {{lines.length, 1, 1}, lines.count}, lines.values, lines.values,
                  direction);
  }

  Lines lines_for(Index rows, Frequency* columns) {
    Lines lines(plan_, rows);
    if (!memory_ || rows != rows_) {
      memory_.reset();
      memory_ = device_.memory().allocate(lines.bytes());
      rows_ = rows;
    }
    lines.values = as<float2>(memory_);
    lines.columns = reinterpret_cast<float2*>(columns);
    return lines;
  }

  Device& device_;
  FftPlans& plans_;
  RowPlan plan_;
  Buffer memory_;  // From forward() to inverse(), for the tail.
  Index rows_ = 0;
};

}  // namespace

std::unique_ptr<RowTransform> CudaFourier::make_rows(const RowPlan& plan) {
  if (suits_sums(plan)) return make_summed_rows(device_, plan);
  return std::make_unique<CudaRows>(device_, plans_, plan);
}

Index CudaFourier::rows_bytes(const RowPlan& plan, Index rows) const {
  if (suits_sums(plan)) return summed_rows_bytes(plan, rows);
  return (1 + work_factor(plan.padded)) * Lines(plan, rows).bytes();
}

}  // namespace gpuimg::cuda
