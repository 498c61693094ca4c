#include "core/ops/peaks/lmax.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "core/ops/peaks/peak_finder.hpp"

namespace gpuimg {
namespace {

// Where spots stand out of the noise. Most peaks are taken to be noise, so the weaker half tells
// how wide its scores spread. In steps of that spread, the count above a score falls steeply
// through the noise and then levels off. `peaks` are best first, and not empty.
float spot_threshold(std::span<const Peak> peaks) {
  const auto count_above = [&](double score) {
    return std::ranges::partition_point(peaks,
                                        [&](const Peak& peak) { return peak.value > score; }) -
           peaks.begin();
  };
  const double middle = peaks[peaks.size() / 2].value;
  if (count_above(middle) == 0) return static_cast<float>(middle);
  // Whole numbers may spread by less than their own step.
  const double step = std::max(middle - peaks[peaks.size() * 7 / 8].value,
                               std::min(peaks[count_above(middle) - 1].value - middle,
                                        middle == std::floor(middle) ? 1.0 : 0.0));
  if (!std::isnormal(step)) return static_cast<float>(middle);
  // Noise that only halved with each step would have ended well before this.
  const double beyond_noise = middle + step * (std::log2(peaks.size()) + 8);
  for (int steps = 2; middle + steps * step < beyond_noise; ++steps) {
    const double score = middle + steps * step;
    const Index here = count_above(score), next = count_above(score + step),
                after = count_above(score + 2 * step);
    if (next < 10) break;
    const bool is_level =
        real(after) > 0.6 * real(here) && real(here - next) <= 1.5 * real(next - after);
    if (is_level) return static_cast<float>(score + step);
  }
  return static_cast<float>(beyond_noise);
}

// Spots lie among peaks of noise. Where most of the first `kept` peaks lie in tiles that keep much
// of all they have, they are more likely a patch of stronger noise.
bool kept_ones_crowd(std::span<const Peak> peaks, Index kept, Extent whole) {
  constexpr double peaks_in_a_tile = 50;
  const double side = std::pow(peaks_in_a_tile * real(whole.voxels()) / real(std::ssize(peaks)),
                               whole.z > 1 ? 1.0 / 3 : 0.5);
  const auto tile = [side = std::llround(side)](Index place) { return place / side; };
  const Extent tiles{tile(whole.x) + 1, tile(whole.y) + 1, tile(whole.z) + 1};
  std::vector<std::array<Index, 2>> counts(tiles.voxels());  // Kept, and dropped.
  for (Index i = 0; i < std::ssize(peaks); ++i) {
    const Offset p = voxel_at(peaks[i].voxel, whole);
    ++counts[(tile(p.z) * tiles.y + tile(p.y)) * tiles.x + tile(p.x)][i < kept ? 0 : 1];
  }
  Index crowded = 0;
  for (const auto& [own, dropped] : counts) crowded += 3 * own > 2 * dropped ? own : 0;
  return 2 * crowded > kept;
}

class LmaxSearch final : public PointSearch {
 public:
  LmaxSearch(const LmaxOptions& options, const Step& step)
      : options_(options),
        step_(step),
        traits_{options.radius.in_voxels(step, "--radius"), options.minima, true},
        finder_(step.work, step.input,
                {rounded(traits_.radius), options.threshold, options.minima, options.subvoxel,
                 step.is_inside || options.chooses_threshold ? 0 : options.max_count}),
        thresholds_(options.chooses_threshold ? step.input.info().frames : 0) {
    dropped_.threshold = options.threshold;
    if (options.chooses_threshold && step.frame_extent().voxels() > Index{1} << 33) {
      step.warn(
          "--threshold auto holds every peak of the noise, which may take as much memory as the "
          "volume has voxels; find the threshold on a --crop, and give that number");
    }
    if (rounded(traits_.radius) == Offset{} && step.frame_extent().voxels() > 1) {
      step.warn(
          "--radius comes to 0 voxels along every axis, so no voxel has a neighbour and none is a "
          "peak; give a larger one");
    }
  }

  Cost cost(const Demand& demand) const override { return finder_.cost(demand); }
  void run(const Demand& demand, Range images, Points& points) override {
    std::vector<PeakFinder::Peaks> peaks = finder_.find(demand, images);
    finder_.keep_inside(step_, images.begin, peaks);
    for (Index image = images.begin; PeakFinder::Peaks & own : peaks) {
      if (options_.chooses_threshold && !own.empty()) keep_spots(own, image);
      if (options_.max_count > 0) own.resize(std::min<std::size_t>(own.size(), options_.max_count));
      ++image;
    }
    finder_.to_points(std::move(peaks), images.begin, points);
  }
  void save_blocks(const Demand& demand, const std::vector<Box>& boxes) override {
    finder_.save_blocks(demand, boxes);
  }
  Traits traits() const override { return traits_; }
  Facts results() const override {
    return thresholds_.empty() ? Facts{} : threshold_facts(thresholds_);
  }

 private:
  void keep_spots(PeakFinder::Peaks& peaks, Index image) {
    const float threshold = spot_threshold(peaks), sign = options_.minima ? -1 : 1;
    thresholds_[image] = sign * threshold;
    const auto weak = std::ranges::partition_point(
        peaks, [&](const Peak& peak) { return peak.value > threshold; });
    if (image == 0 && step_.is_previewed) {
      dropped_ = {thresholds_[image]};
      for (const Peak& peak : std::span(weak, peaks.end()))
        dropped_.weak.push_back(sign * peak.value);
    }
    if (weak == peaks.begin()) {
      step_.warn(
          "a frame or plane has no peak that stands out, so all were taken for noise; if there are "
          "spots, give --threshold a number");
    } else if (kept_ones_crowd(peaks, weak - peaks.begin(), step_.frame_extent())) {
      step_.warn(
          "most points lie where nearly every second peak was kept, so a noisier region may have "
          "been taken for spots; look at a --preview, or give a --mask");
    }
    peaks.erase(weak, peaks.end());
  }

  const LmaxOptions& options_;
  const Step& step_;
  Traits traits_;
  PeakFinder finder_;
  std::vector<double> thresholds_;  // For each image.
};

class Lmax final : public Operation {
 public:
  explicit Lmax(LmaxOptions options) : options_(std::move(options)) {}

  Facts parameters() const override {
    Facts facts{{"radius", options_.radius.text()},
                {"minima", options_.minima},
                {"subvoxel", options_.subvoxel}};
    if (options_.threshold) facts.emplace_back("threshold", *options_.threshold);
    if (options_.chooses_threshold) facts.emplace_back("threshold", std::string("auto"));
    if (options_.max_count > 0) facts.emplace_back("max_count", Index{options_.max_count});
    return facts;
  }

  Traits traits() const override { return {Product::points, true}; }
  std::unique_ptr<Stage> attach(const Step& step) const override {
    return std::make_unique<LmaxSearch>(options_, step);
  }

 private:
  LmaxOptions options_;
};

}  // namespace

std::unique_ptr<Operation> make_lmax(const LmaxOptions& options) {
  if (options.threshold && std::isnan(*options.threshold)) {
    throw UsageError("--threshold is not a number; give a value in the file's own units");
  }
  return std::make_unique<Lmax>(options);
}

}  // namespace gpuimg
