#include <atomic>
#include <cmath>
#include <optional>

#include "core/backend/convert_value.hpp"
#include "core/base/parallel.hpp"
#include "core/cpu/correlate.hpp"
#include "core/cpu/extend_row.hpp"
#include "core/cpu/fftw.hpp"
#include "core/cpu/workers.hpp"
#include "core/ops/convolve/fft_tiles.hpp"

namespace gpuimg {
namespace {

// Transforms slow down once a tile and its spectrum outgrow the second-level cache.
double nanoseconds_per_voxel(Index tile_voxels) {
  const double stages = std::log2(static_cast<double>(tile_voxels));
  return 2 + 0.4 * stages + 2 * std::max(stages - 15, 0.0) + 500 / static_cast<double>(tile_voxels);
}

struct Scratch {
  Scratch(MemoryPool& memory, const FftTiles& tiles)
      : reals(memory.allocate(tiles.tile.voxels() * Index{sizeof(float)})),
        complexes(memory.allocate(tiles.frequencies() * Index{sizeof(Complex)})) {}
  float* values() const { return reinterpret_cast<float*>(reals.get()); }
  Complex* spectrum() const { return reinterpret_cast<Complex*>(complexes.get()); }

  Buffer reals, complexes;
};

// Scaling before the transform keeps its sums within float32. Returns whether all were finite.
bool scale_finite(float* values, Index count, float scale) {
  int all_finite = 1;
  for (Index i = 0; i < count; ++i) {
    const bool finite = std::abs(values[i]) <= std::numeric_limits<float>::max();
    all_finite &= static_cast<int>(finite);
    values[i] = finite ? values[i] * scale : 0;
  }
  return all_finite != 0;
}

// Spelt out, since std::complex's product checks for NaN and does not vectorise.
void multiply_by_conjugate(Complex* __restrict values, const Complex* __restrict by, Index count) {
  for (Index i = 0; i < count; ++i) {
    const Complex a = values[i], b = by[i];
    values[i] = {a.real() * b.real() + a.imag() * b.imag(),
                 a.imag() * b.real() - a.real() * b.imag()};
  }
}

class TiledFft final : public FftCorrelator {
 public:
  TiledFft(Taps taps, MemoryPool& memory) : taps_(std::move(taps)), memory_(memory) {}

  bool run(View<const float> in, const Window& window, View<float> out) override {
    if (!kernel_ || out.extent != planned_for_) plan(out.extent);
    std::atomic<Index> next = 0;
    std::atomic<bool> met_non_finite = false;
    parallel_ranges(std::min<Index>(workers(tiles_), thread_count()), out.extent.voxels(),
                    [&](Range /*workers*/) {
                      const Scratch scratch(memory_, tiles_);
                      for (Index i = next++; i < tiles_.count(); i = next++) {
                        if (!filter_tile(in, window, tiles_.corner(i), scratch, out))
                          met_non_finite = true;
                      }
                    });
    return met_non_finite;
  }

  Index work_bytes(Extent out) const override {
    const FftTiles tiles = cheapest_fft_tiles(taps_.extent, out, nanoseconds_per_voxel);
    return (workers(tiles) + 1) * scratch_bytes(tiles);
  }

 private:
  static Index scratch_bytes(const FftTiles& tiles) {
    return 2 * tiles.frequencies() * Index{sizeof(Complex)};
  }

  Index workers(const FftTiles& tiles) const {
    return std::min(tiles.count(), affordable_workers(memory_, scratch_bytes(tiles)));
  }

  void plan(Extent out) {
    planned_for_ = out;
    tiles_ = cheapest_fft_tiles(taps_.extent, out, nanoseconds_per_voxel);
    fft_.emplace(tiles_.tile);
    kernel_.emplace(memory_, tiles_);
    const std::vector<float> padded = taps_.padded_to(tiles_.tile);
    std::copy(padded.begin(), padded.end(), kernel_->values());
    fft_->forward(kernel_->values(), kernel_->spectrum());
  }

  bool filter_tile(View<const float> in, const Window& window, Offset corner,
                   const Scratch& scratch, View<float> out) const {
    const Extent tile = tiles_.tile;
    const float scale = 1 / static_cast<float>(tile.voxels());
    const auto tile_row = [&](Index y, Index z) {
      return scratch.values() + (z * tile.y + y) * tile.x;
    };
    bool all_finite = true;
    for (Index z = 0; z < tile.z; ++z) {
      for (Index y = 0; y < tile.y; ++y) {
        const float* row = extended_row(in, window.origin.y + corner.y + y,
                                        window.origin.z + corner.z + z, window.border);
        extend_row(row, in.extent.x, window, window.origin.x + corner.x, tile.x, tile_row(y, z));
        all_finite &= scale_finite(tile_row(y, z), tile.x, scale);
      }
    }
    fft_->forward(scratch.values(), scratch.spectrum());
    multiply_by_conjugate(scratch.spectrum(), kernel_->spectrum(), tiles_.frequencies());
    fft_->inverse(scratch.spectrum(), scratch.values());

    const auto kept = [&](int axis) {
      return std::min(tiles_.step[axis], out.extent[axis] - corner[axis]);
    };
    for (Index z = 0; z < kept(2); ++z) {
      for (Index y = 0; y < kept(1); ++y) {
        std::copy_n(tile_row(y, z), kept(0), out.row(corner.y + y, corner.z + z) + corner.x);
      }
    }
    return all_finite;
  }

  Taps taps_;
  MemoryPool& memory_;
  Extent planned_for_;
  FftTiles tiles_;
  std::optional<RealFft> fft_;
  std::optional<Scratch> kernel_;
};

}  // namespace

std::unique_ptr<FftCorrelator> CpuCorrelation::make_fft(const Taps& taps) {
  return std::make_unique<TiledFft>(taps, memory_);
}

double CpuCorrelation::fft_ms(Extent kernel, Extent out) const {
  constexpr double planning_ms = 2;
  const FftTiles tiles = cheapest_fft_tiles(kernel, out, nanoseconds_per_voxel);
  return planning_ms + total_cost(tiles, nanoseconds_per_voxel) * 1e-6;
}

}  // namespace gpuimg
