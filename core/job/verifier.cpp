#include "core/job/verifier.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/compare/compare_images.hpp"
#include "core/compare/match_points.hpp"
#include "core/cpu/convert_pixels.hpp"

namespace gpuimg {
namespace {

void say_nothing(const std::string& /*warning*/) {}  // The main back end has said it.

std::vector<float> on_host(Backend& backend, View<const float> view) {
  const PixelBuffer dense(backend.memory(), PixelType::f32, ChannelLayout::planar, view.extent, 1);
  backend.pack(view, dense.pixels, 0);
  return backend.to_host(as<float>(dense.memory), view.extent.voxels());
}

}  // namespace

Verifier::Verifier(const Job& job, const JobOptions& options, Backend& backend, int repeat)
    : input_(job, options, say_nothing),
      pipeline_(job, options, input_, backend, repeat, say_nothing, std::ssize(options.chain)) {
  if (pipeline_.images() != nullptr) return;
  pipeline_.file.watch = [this](const Box& /*box*/, const Pixels& pixels) {
    for (Index channel = input_.channels.begin; channel < input_.channels.end; ++channel) {
      for (const float value : channel_values<float>(pixels, channel)) {
        if (std::isfinite(value)) peak_ = std::max<double>(peak_, std::abs(value));
      }
    }
  };
}

void Verifier::check(Backend& main, const Box& box, Index channel, View<const float> values) {
  const std::vector<float> a = on_host(main, values),
                           b = on_host(pipeline_.work.backend,
                                       pipeline_.image().read(box, channel).view);
  const ErrorBound bound = pipeline_.bound(peak_);
  for (std::size_t i = 0; i < a.size(); ++i) {
    // Methods may differ on whether ∞ − ∞ comes up, so a spoilt voxel equals any other.
    if (a[i] == b[i] || (!std::isfinite(a[i]) && !std::isfinite(b[i]))) continue;
    const double scale = bound.relative > 0 && std::isfinite(a[i])
                             ? std::max<double>(std::abs(a[i]), bound.peak / 100)
                             : 1;
    difference_ = std::max(difference_, difference<double>(a[i], b[i]) / scale);
  }
}

Agreement Verifier::agreement() const {
  const ErrorBound bound = pipeline_.bound(peak_);
  if (bound.relative > 0) return {difference_, bound.relative, "largest relative difference"};
  return {difference_, bound.error};
}

Agreement agreement_of(const Points& a, const Points& b, bool must_be_exact) {
  Index same = 0;
  if (must_be_exact) {
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) same += a[i] == b[i] ? 1 : 0;
  } else {
    same = count_matches(a, b, {1, 1, 1});
  }
  const auto most = static_cast<double>(std::max(a.size(), b.size()));
  return {most == 0 ? 0 : 1 - real(same) / most, must_be_exact ? 0 : 0.01,
          "share of points that differ"};
}

}  // namespace gpuimg
