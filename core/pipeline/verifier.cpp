#include "core/pipeline/verifier.hpp"

#include <algorithm>
#include <cmath>

#include "core/kernels/difference.hpp"
#include "core/pipeline/upload.hpp"

namespace gpuimg {
namespace {

// `view` where the host can read it; `copy` keeps it alive.
View<const float> on_host(Backend& backend, View<const float> view, Volume& copy) {
  if (backend.computes_in_host_memory()) return view;
  copy = make_volume(backend.host_memory(), view.extent);
  const PixelBuffer dense(backend.memory(), PixelType::f32, ChannelLayout::planar, view.extent, 1);
  backend.pack(view, dense.pixels, 0);
  backend.download(dense.pixels.data, copy.view.data, dense.pixels.bytes());
  return {copy.view.data, view.extent, view.extent.x, view.extent.x * view.extent.y};
}

double largest_finite_magnitude(View<const float> view) {
  float peak = 0;
  for (Index row = 0; row < view.extent.rows(); ++row) {
    const float* values = view.row(row);
    for (Index x = 0; x < view.extent.x; ++x) {
      if (std::isfinite(values[x])) peak = std::max(peak, std::abs(values[x]));
    }
  }
  return peak;
}

double largest_difference(View<const float> a, View<const float> b) {
  double largest = 0;
  for (Index row = 0; row < a.extent.rows(); ++row) {
    const float *in_a = a.row(row), *in_b = b.row(row);
    for (Index x = 0; x < a.extent.x; ++x) {
      // Methods may differ on whether ∞ − ∞ comes up, so a spoilt voxel equals any other.
      if (!std::isfinite(in_a[x]) && !std::isfinite(in_b[x])) continue;
      largest = std::max(largest, difference<double>(in_a[x], in_b[x]));
    }
  }
  return largest;
}

}  // namespace

Index Verifier::bytes_needed(Extent output, const ImageInfo& input) const {
  return other_.compute_bytes(output) + volume_bytes(output) +
         other_.input_extent_for(output).voxels() * voxel_bytes(input);
}

void Verifier::absorb(const Placement& place, const Pixels& pixels, Range channels) {
  const std::optional<PixelBuffer> uploaded = copy_to(other_.backend(), pixels);
  other_.absorb(place, uploaded ? uploaded->pixels : pixels, channels);
}

void Verifier::check(SlabWorker& main, const Placement& place, const Pixels& pixels, Index channel,
                     View<const float> in, View<const float> out) {
  Backend& backend = other_.backend();
  const std::optional<PixelBuffer> uploaded = copy_to(backend, pixels);
  Volume unpacked, copy;
  const Volume result =
      other_.compute(place, uploaded ? uploaded->pixels : pixels, channel, unpacked);
  peak_ = std::max(peak_, largest_finite_magnitude(uploaded ? in : unpacked.view));
  difference_ = std::max(difference_, largest_difference(on_host(main.backend(), out, copy),
                                                         on_host(backend, result.view, copy)));
}

}  // namespace gpuimg
