#include "core/ops/noise_meter.hpp"

#include "core/image/sample_stride.hpp"
#include "core/median.hpp"
#include "core/ops/vote_primitives.hpp"

namespace gpuimg {

NoiseMeter::NoiseMeter(Backend& backend, const Resampler& reduce, Index width, Extent grid)
    : backend_(backend),
      reduce_(reduce),
      stretches_{std::max<Index>(width / MeasureNoise::stretch, 1), grid.y, grid.z},
      stride_(sample_stride(stretches_, 1 << 13)) {}

void NoiseMeter::add(View<const float> in, const Slab& held, const Slab& own) {
  const Index first = (own.z.begin * stretches_.y + own.y.begin) * stretches_.x;
  const Index end = first + own.extent(stretches_.x).voxels();
  std::vector<Offset> starts;
  for (Index i = round_up(first, stride_); i < end; i += stride_) {
    const Offset p = voxel_at(i, stretches_);
    starts.push_back({p.x * MeasureNoise::stretch, reduce_.nearest_source(1, p.y) - held.y.begin,
                      reduce_.nearest_source(2, p.z) - held.z.begin});
  }
  if (starts.empty()) return;
  const Index count = std::ssize(starts);
  const Buffer stored = backend_.to_back_end(starts);
  const Buffer out = backend_.memory().allocate(count * Index{sizeof(float)});
  backend_.votes().apply(MeasureNoise{in, as<Offset>(stored), count, as<float>(out)});
  std::ranges::copy_if(backend_.to_host(as<float>(out), count), std::back_inserter(deviations_),
                       [](float deviation) { return deviation > 0; });
}

double NoiseMeter::deviation() const { return deviations_.empty() ? 0 : median(deviations_); }

}  // namespace gpuimg
