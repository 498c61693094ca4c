#include "core/ops/lmax.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/ops/peak_finder.hpp"

namespace gpuimg {
namespace {

class LmaxSearch final : public Search {
 public:
  LmaxSearch(const LmaxOptions& options, const Subject& subject, Backend& backend)
      : backend_(backend),
        whole_(subject.frame_extent()),
        radius_(options.radius.in_voxels(subject, "--radius")),
        rule_{rounded(radius_), options.threshold, options.minima, options.subvoxel},
        max_count_(options.max_count) {
    if (rule_.radius == Offset{} && whole_.voxels() > 1) {
      subject.warn(
          "--radius comes to 0 voxels along every axis, so no voxel has a neighbour and none is a "
          "peak; give a larger one");
    }
  }

  Points run(Frame& frame) override {
    PeakFinder finder(backend_, whole_, rule_);
    const auto cost = [&](Extent slab) {
      return frame.load_bytes(with_halo(slab, finder.halo(), whole_)) + finder.work_bytes(slab);
    };
    for (const Slab& slab : frame.cut(whole_, cost)) {
      finder.add(frame, frame.load(with_halo(slab, finder.halo(), whole_)), slab);
    }
    if (max_count_ > 0 && std::ssize(finder.peaks()) > max_count_)
      finder.peaks().resize(max_count_);
    return finder.take_points(frame);
  }

  Traits traits() const override { return {radius_, rule_.minima, true}; }

 private:
  Backend& backend_;
  Extent whole_;
  Vector3 radius_;
  PeakRule rule_;
  Index max_count_;
};

class Lmax final : public Detector {
 public:
  explicit Lmax(LmaxOptions options) : options_(std::move(options)) {}

  Facts parameters() const override {
    Facts facts{{"radius", options_.radius.text()},
                {"minima", options_.minima},
                {"subvoxel", options_.subvoxel}};
    if (options_.threshold) facts.emplace_back("threshold", *options_.threshold);
    if (options_.max_count > 0) facts.emplace_back("max_count", Index{options_.max_count});
    return facts;
  }

  double estimated_ms(const Subject& subject, Index /*channels*/, Backend& /*cpu*/) const override {
    return 2e-6 * static_cast<double>(subject.image.extent.voxels());
  }

  std::unique_ptr<Search> plan(const Subject& subject, Backend& backend) const override {
    return std::make_unique<LmaxSearch>(options_, subject, backend);
  }

 private:
  LmaxOptions options_;
};

}  // namespace

std::unique_ptr<Detector> make_lmax(const LmaxOptions& options) {
  if (options.threshold && std::isnan(*options.threshold)) {
    throw UsageError("--threshold is not a number; give a value in the file's own units");
  }
  return std::make_unique<Lmax>(options);
}

}  // namespace gpuimg
