#include "core/ops/sift/pyramid.hpp"

#include <numeric>

namespace gpuimg {
namespace {

// Upscaling adds no pixel beyond the last, so a picture and its mirror image share their grids.
std::vector<Extent> octave_extents(Extent picture, const SiftOptions& options) {
  Extent extent{picture.x, picture.y, options.layers + 3};
  if (!options.no_upscale) extent = {2 * picture.x - 1, 2 * picture.y - 1, extent.z};
  std::vector<Extent> extents;
  for (; std::min(extent.x, extent.y) > Index{2} * ScaleSpace::border;
       extent = {(extent.x + 1) / 2, (extent.y + 1) / 2, extent.z}) {
    extents.push_back(extent);
  }
  return extents;
}

}  // namespace

Index Pyramid::bytes(Extent picture, const SiftOptions& options) {
  Index bytes = 0;
  for (const Extent extent : octave_extents(picture, options))
    bytes += round_up(volume_bytes(extent), 128);
  return bytes;
}

Index Pyramid::sites(Extent picture, const SiftOptions& options) {
  Index sites = 0;
  for (const Extent extent : octave_extents(picture, options))
    sites += extent.x * extent.y * options.layers;
  return sites;
}

Pyramid::Pyramid(Backend& backend, Extent picture, const SiftOptions& options)
    : backend_(backend),
      upscales_(!options.no_upscale),
      memory_(backend.memory().allocate(bytes(picture, options))),
      space_{.layers = options.layers,
             .sigma = static_cast<float>(options.sigma),
             .least_score = static_cast<float>(options.least_contrast() / options.layers),
             .edge_ratio = static_cast<float>(options.edge),
             .largest_first = options.keep == Keep::coarse} {
  // The blur that is there already: that of the interpolation, or else a camera's half pixel.
  double variance = upscales_ ? 0.5 : 0.25;
  for (int level = 0; level < options.layers + 3; ++level) {
    const double next = options.sigma * options.sigma * std::exp2(2.0 * level / options.layers);
    blurs_.push_back(make_blur(std::max(next - variance, 0.01)));
    variance = next;
  }
  std::byte* free = memory_.get();
  Octave octave{.pixel = upscales_ ? 0.5F : 1.0F};
  for (const Extent extent : octave_extents(picture, options)) {
    octave.levels = {reinterpret_cast<float*>(free), extent, pitch_for(extent.x),
                     plane_for(extent)};
    space_.octaves.at(space_.octave_count++) = octave;
    free += round_up(volume_bytes(extent), 128);
    octave.first_site += extent.x * extent.y * options.layers;
    octave.pixel *= 2;
  }
}

Pyramid::Blur Pyramid::make_blur(double variance) const {
  // An even radius is no slower on the GPU than the odd one below it.
  const Index radius = 2 * std::llround(std::ceil(3.2 * std::sqrt(variance) / 2));
  std::vector<double> bell;
  for (Index i = -radius; i <= radius; ++i)
    bell.push_back(std::exp(static_cast<double>(-i * i) / (2 * variance)));
  const double sum = std::accumulate(bell.begin(), bell.end(), 0.0);
  std::vector<float> taps(bell.size());
  std::ranges::transform(bell, taps.begin(),
                         [&](double tap) { return static_cast<float>(tap / sum); });
  return {backend_.correlation().make_separable({taps, taps, {1}}), radius};
}

void Pyramid::Blur::operator()(View<const float> in, View<float> out) const {
  filter->run(in, {{-radius, -radius, 0}, Border::mirror}, out);
}

void Pyramid::build(View<const float> picture, float black, float scale, SiftTally* tally,
                    const std::function<void(int)>& finished) {
  SiftPrimitives& primitives = backend_.sift();
  for (int index = 0; index < space_.octave_count; ++index) {
    const Octave& octave = space_.octaves[index];
    const auto blur_to = [&](int level) {
      blurs_[level](octave.level(level - 1), octave.level(level));
    };
    if (index == 0) {
      primitives.apply(PreparePicture{picture, octave.level(1), black, scale, upscales_, tally});
      blurs_[0](octave.level(1), octave.level(0));
    } else {
      primitives.apply(
          TakeEverySecond{space_.octaves[index - 1].level(space_.layers), octave.level(0)});
    }
    for (int level = 1; level <= space_.layers; ++level) blur_to(level);
    // The next octave does not need the rest, and the small ones alone would leave a GPU idle.
    const auto finish = [&] {
      blur_to(space_.layers + 1);
      blur_to(space_.layers + 2);
      finished(index);
    };
    const bool allocates =
        blurs_.back().filter->work_bytes(octave.levels.extent, octave.levels.extent) > 0;
    allocates ? finish() : backend_.aside(finish);
  }
  backend_.join();
}

}  // namespace gpuimg
