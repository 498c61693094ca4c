#include "core/cpu/cpu_backend.hpp"

#include <fmt/core.h>

#include <cstring>

#include "core/backend/resample.hpp"
#include "core/base/parallel.hpp"
#include "core/base/parallel_sort.hpp"
#include "core/base/stopwatch.hpp"
#include "core/cpu/bias.hpp"
#include "core/cpu/convert_pixels.hpp"
#include "core/cpu/correlate.hpp"
#include "core/cpu/for_each_voxel.hpp"
#include "core/cpu/fourier.hpp"
#include "core/cpu/match.hpp"
#include "core/cpu/peaks.hpp"
#include "core/cpu/ranks.hpp"
#include "core/cpu/sift.hpp"
#include "core/cpu/votes.hpp"

namespace gpuimg {

// Across rows, the same sums in the same order are taken a row at a time, which vectorises.
static void apply_to_row(const Resample& step, Index y, Index z) {
  if (step.axis == 0) return apply_to_row<Resample>(step, y, z);
  const Index width = step.extent().x;
  const float* source = step.source({0, y, z});
  const float* weights = step.weights + (step.axis == 1 ? y : z) * step.taps;
  const float* base = source + step.taps / 2 * step.stride();
  float* __restrict out = step.out.row(y, z);
  std::fill_n(out, width, 0.0F);
  for (int i = 0; i < step.taps; ++i, source += step.stride()) {
    const float weight = weights[i];
    for (Index x = 0; x < width; ++x) out[x] += weight * (source[x] - base[x]);
  }
  int spoilt = 0;
  for (Index x = 0; x < width; ++x) {
    spoilt |= std::abs(out[x]) <= std::numeric_limits<float>::max() ? 0 : 1;
    out[x] += base[x];
  }
  if (spoilt != 0) apply_to_row<Resample>(step, y, z);
}

namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const BackendOptions& options) : memory_(options.host_bytes) {}

  std::string name() const override { return "cpu"; }
  std::string device_name() const override {
    return fmt::format("CPU, {} thread{}", thread_count(), thread_count() == 1 ? "" : "s");
  }

  MemoryPool& memory() override { return memory_; }
  MemoryPool& host_memory() override { return memory_; }

  void upload(const void* host, void* target, Index bytes) override {
    std::memcpy(target, host, bytes);
  }
  void download(const void* source, void* host, Index bytes) override {
    std::memcpy(host, source, bytes);
  }

  void copy_in_background(const void* source, void* target, Index bytes) override {
    std::memcpy(target, source, bytes);
  }

  void unpack(const Pixels& pixels, Index channel, View<float> out) override {
    unpack_pixels(pixels, channel, out);
  }
  Index pack(View<const float> in, const Pixels& pixels, Index channel) override {
    return pack_pixels(in, pixels, channel);
  }

  void combine(Combine how, View<const float> source, View<float> target) override {
    parallel_ranges(target.extent.rows(), target.extent.x, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const float* from = source.row(row);
        float* to = target.row(row);
        for (Index x = 0; x < target.extent.x; ++x) to[x] = combine_values(how, to[x], from[x]);
      }
    });
  }

  void resample(const Resample& step) override { for_each_voxel(step); }
  void sort(std::span<SortKey> keys, Range /*bits*/) override { parallel_sort(keys); }

  void wait() override {}
  std::vector<double> time_runs(int runs, const std::function<void()>& work) override {
    std::vector<double> times(runs);
    for (double& time : times) time = elapsed_ms(work);
    return times;
  }

  CorrelationPrimitives& correlation() override { return correlation_; }
  FourierPrimitives& fourier() override { return fourier_; }
  PeakPrimitives& peaks() override { return peaks_; }
  RankPrimitives& ranks() override { return ranks_; }
  VotePrimitives& votes() override { return votes_; }
  SiftPrimitives& sift() override { return sift_; }
  MatchPrimitives& matching() override { return matching_; }
  BiasPrimitives& bias() override { return bias_; }

 private:
  MemoryPool memory_;
  CpuCorrelation correlation_{memory_};
  CpuFourier fourier_{memory_};
  CpuPeaks peaks_;
  CpuRanks ranks_;
  CpuVotes votes_;
  CpuSift sift_;
  CpuMatch matching_;
  CpuBias bias_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace gpuimg
