#include <algorithm>
#include <cmath>

#include "core/ops/convolve/fft_tiles.hpp"
#include "cuda/correlate.cuh"
#include "cuda/edge_index.cuh"
#include "cuda/for_each_voxel.cuh"
#include "cuda/register_fft.cuh"

namespace gpuimg::cuda {
namespace {

constexpr Index batch_voxels = Index{1} << 24;

double picoseconds_per_voxel(Index tile_voxels) {
  return 28 + 0.7 * std::log2(static_cast<double>(tile_voxels));
}

// The tiles of one batch lie one after the other along z.
struct Batch {
  FftTiles tiles;
  Index first;
  float* values;

  // The output voxel that voxel (x, y, z) of the batch becomes.
  __device__ Offset place(Index x, Index y, Index z) const {
    const auto depth = static_cast<unsigned>(tiles.tile.z), plane = static_cast<unsigned>(z);
    const Offset corner = tiles.corner(first + plane / depth);
    return {corner.x + x, corner.y + y, corner.z + plane % depth};
  }
  __device__ float& at(Index x, Index y, Index z) const {
    return values[(z * tiles.tile.y + y) * tiles.tile.x + x];
  }
};

// A thread of each step loads so many values before it stores any, or memory would stand idle.
constexpr int in_flight = 4;

constexpr Index threads_for(Index values) { return ceil_div(values, in_flight); }

struct Gather {
  View<const float> in;
  Window window;
  Batch batch;
  float scale;  // Applied before the transform, which keeps its sums within float32.
  int* met_non_finite;

  __device__ void operator()(Index x, Index y, Index z) const {
    const Offset at = batch.place(x, y, z), origin = window.origin;
    const Index row = row_offset(in, origin.y + at.y, origin.z + at.z, window.border);
    const Index width = batch.tiles.tile.x, stride = threads_for(width);
    float values[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const Index column = edge_index(origin.x + at.x + i * stride, in.extent.x, window.border);
      values[i] = row == outside || column == outside ? window.fill : in.data[row + column];
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (x + i * stride >= width) break;
      if (!isfinite(values[i])) *met_non_finite = 1;
      batch.at(x + i * stride, y, z) = isfinite(values[i]) ? values[i] * scale : 0;
    }
  }
};

struct Multiply {
  float2* spectra;
  const float2* kernel;
  Index frequencies;

  __device__ void operator()(Index first, Index tile, Index /*z*/) const {
    float2* const spectrum = spectra + tile * frequencies;
    const Index stride = threads_for(frequencies);
    float2 products[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const Index frequency = min(first + i * stride, frequencies - 1);
      products[i] = times_conjugate(spectrum[frequency], kernel[frequency]);
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (first + i * stride < frequencies) spectrum[first + i * stride] = products[i];
    }
  }
};

struct Scatter {
  Batch batch;
  View<float> out;

  __device__ void operator()(Index x, Index y, Index z) const {
    const Offset at = batch.place(x, y, z);
    const bool kept =
        static_cast<unsigned>(z) % static_cast<unsigned>(batch.tiles.tile.z) < batch.tiles.step.z;
    if (!kept || at.y >= out.extent.y || at.z >= out.extent.z) return;
    const Index stride = threads_for(batch.tiles.step.x),
                left = min(batch.tiles.step.x - x, out.extent.x - at.x);
    float values[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      values[i] = i * stride < left ? batch.at(x + i * stride, y, z) : 0;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (i * stride < left) out.row(at.y, at.z)[at.x + i * stride] = values[i];
    }
  }
};

// Equal batches, so that one plan serves them all.
Index batch_size(const FftTiles& tiles) {
  const Index most = std::max<Index>(batch_voxels / tiles.tile.voxels(), 1);
  return ceil_div(tiles.count(), ceil_div(tiles.count(), most));
}

class BatchedFft final : public FftCorrelator {
 public:
  BatchedFft(Device& device, FftPlans& plans, Taps taps)
      : device_(device), plans_(plans), taps_(std::move(taps)) {}

  bool run(View<const float> in, const Window& window, View<float> out) override {
    if (!kernel_ || out.extent != planned_for_) plan(out.extent);
    const Extent tile = tiles_.tile;
    const FftShape shape{tile, batch_size(tiles_)};
    const Buffer values = device_.memory().allocate(shape.batch * tile.voxels() * sizeof(float));
    const Buffer spectra = device_.memory().allocate(shape.batch * spectrum_bytes(tiles_));
    int* const flag = device_.lower_flag();
    // The last batch may run past the last tile. Those lie beyond the output, and are not kept.
    for (Index first = 0; first < tiles_.count(); first += shape.batch) {
      const Batch batch{tiles_, first, as<float>(values)};
      for_each_voxel(device_, {threads_for(tile.x), tile.y, tile.z * shape.batch},
                     Gather{in, window, batch, 1 / static_cast<float>(tile.voxels()), flag});
      plans_.forward(shape, batch.values, as<float2>(spectra));
      for_each_voxel(device_, {threads_for(tiles_.frequencies()), shape.batch, 1},
                     Multiply{as<float2>(spectra), as<float2>(kernel_), tiles_.frequencies()});
      plans_.inverse(shape, as<float2>(spectra), batch.values);
      for_each_voxel(device_, {threads_for(tiles_.step.x), tiles_.step.y, tile.z * shape.batch},
                     Scatter{batch, out});
    }
    return device_.wait_for_flag();
  }

  Index work_bytes(Extent out) const override {
    const FftTiles tiles = cheapest_fft_tiles(taps_.extent, out, picoseconds_per_voxel);
    return (3 * batch_size(tiles) + 1) * spectrum_bytes(tiles);  // One part is cuFFT's work area.
  }

 private:
  static Index spectrum_bytes(const FftTiles& tiles) {
    return tiles.frequencies() * Index{sizeof(float2)};
  }

  void plan(Extent out) {
    planned_for_ = out;
    tiles_ = cheapest_fft_tiles(taps_.extent, out, picoseconds_per_voxel);
    const std::vector<float> padded = taps_.padded_to(tiles_.tile);
    kernel_ = device_.memory().allocate(spectrum_bytes(tiles_));
    plans_.forward({tiles_.tile}, as<float>(device_.upload(padded)), as<float2>(kernel_));
  }

  Device& device_;
  FftPlans& plans_;
  Taps taps_;
  Extent planned_for_;
  FftTiles tiles_;
  Buffer kernel_;
};

}  // namespace

std::unique_ptr<FftCorrelator> make_cufft(Device& device, FftPlans& plans, const Taps& taps) {
  return std::make_unique<BatchedFft>(device, plans, taps);
}

double cufft_ms(Extent kernel, Extent out) {
  const FftTiles tiles = cheapest_fft_tiles(kernel, out, picoseconds_per_voxel);
  return 5 * launch_ms + milliseconds(total_cost(tiles, picoseconds_per_voxel), 1);
}

}  // namespace gpuimg::cuda
