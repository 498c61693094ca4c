#include "core/ops/fourier/views.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "core/base/parallel.hpp"
#include "core/ops/fourier/design.hpp"
#include "core/ops/fourier/fourier_filter.hpp"

namespace gpuimg {
namespace {

RowPlan every_column(const FftFilterOptions& options, Index width) {
  RowPlan plan{width, width, width / 2 + 1};
  if (options.fill) plan.fill = static_cast<float>(*options.fill);
  return plan;
}

class Spectrum final : public FourierFilter {
 public:
  Spectrum(const FftFilterOptions& options, const Step& step, float white)
      : FourierFilter(step, every_column(options, step.image.extent.x), step.frame_extent()),
        white_(white) {
    const Index channels = info_.channels - (info_.is_alpha(info_.channels - 1) ? 1 : 0);
    const bool is_rgb = channels == 3 && info_.colour != ColourModel::none;
    info_ = {.extent = info_.extent,
             .channels = channels,
             .frames = info_.frames,
             .colour = is_rgb ? ColourModel::rgb : ColourModel::none};
  }

  // It is no step of a chain, so nothing asks these.
  ResultKind kind() const override { return ResultKind::rescaled; }
  ErrorBound bound(const ErrorBound& input) const override { return input; }

 private:
  // Each value becomes the amplitudes of a centred row at this x frequency and at its negative. So
  // a block of the result needs only its own rows of the columns.
  void process(const ColumnBlock& block, Index channel) override {
    const Extent n = transform_;
    const Index transforms = block.rows() / n.rows();  // In each column.
    std::vector<float> peaks(block.columns.size() * transforms);
    dynamic_cast<HostFourierPrimitives&>(backend_.fourier())
        .transform_columns(block, n, [&](Index index, const Frequency* spectrum, Index pitch) {
          const auto amplitude = [&](Index y, Index z) {
            return std::hypot(spectrum[z * pitch + y].re, spectrum[z * pitch + y].im);
          };
          Frequency* const pairs = block.values + index * n.rows();
          for (Index z = 0; z < n.z; ++z) {
            for (Index y = 0; y < n.y; ++y) {
              const float here = amplitude(y, z);
              pairs[centred_place(z, n.z) * n.y + centred_place(y, n.y)].re = here;
              pairs[centred_place(mirrored_frequency(z, n.z), n.z) * n.y +
                    centred_place(mirrored_frequency(y, n.y), n.y)]
                  .im = here;
              peaks[index] = std::max(peaks[index], here);
            }
          }
        });
    for (Index index = 0; index < std::ssize(peaks); ++index) {
      float& peak = peaks_[{channel, block.planes.begin + index % transforms}];
      const bool is_first = block.columns.begin == 0 && index < transforms;
      peak = std::max(is_first ? 0 : peak, peaks[index]);
    }
  }

  void emit(const Box& box, Index channel, View<const float> /*in*/, const Frequency* columns,
            View<float> out) override {
    const Index width = out.extent.x, rows = out.extent.rows();
    parallel_ranges(rows, width, [&](Range range) {
      for (Index row = range.begin; row < range.end; ++row) {
        float* const values = out.row(row);
        for (Index k = 0; k < plan_.columns; ++k) {
          values[centred_place(mirrored_frequency(k, width), width)] = columns[k * rows + row].im;
          values[centred_place(k, width)] = columns[k * rows + row].re;
        }
        const Index plane = step_.per_plane ? box.z.begin + row / out.extent.y : 0;
        const float peak = peaks_.at({channel, plane});
        if (white_ == 0 || !(peak > 0)) continue;
        const float scale = white_ / std::log1p(peak);
        for (Index x = 0; x < width; ++x) values[x] = scale * std::log1p(values[x]);
      }
    });
  }

  float white_;
  std::map<std::pair<Index, Index>, float> peaks_;  // By channel and plane.
};

class GainImage final : public Source {
 public:
  GainImage(FftFilterOptions options, const Step& step, float white)
      : Source({.extent = options.mask ? options.mask->extent : step.frame_extent()}),
        backend_(step.work.backend),
        options_(std::move(options)),
        scale_(white == 0 ? 1 : white) {
    options_.pad = false;
    gains_ = design_filter(options_, step).gains;
  }

  Cost cost(const Demand& demand) const override {
    const Index bytes = volume_bytes(demand.block);
    return Cost{}.then(bytes,
                       is_contiguous(demand.block, info_.extent) ? 3 * bytes : Cost::impossible,
                       1e-5 * real(demand.block.voxels()));
  }
  void expect(const Demand& /*demand*/, std::vector<Box> /*boxes*/) override {}

  Volume read(const Box& box, Index /*channel*/) override {
    if (options_.mask && !read_mask_) read_mask_ = options_.mask->open();
    const std::vector<float> mask = read_mask_ ? read_mask_(box) : std::vector<float>{};
    const Extent n = gains_.size, extent = box.extent();
    Volume out = backend_.make_volume(extent);
    parallel_ranges(extent.rows(), extent.x, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const auto ky = static_cast<int>(box.y.begin + row % extent.y - n.y / 2);
        const auto kz = static_cast<int>(n.z == 1 ? 0 : box.z.begin + row / extent.y - n.z / 2);
        float* const values = out.view.row(row);
        for (Index x = 0; x < extent.x; ++x) {
          const float file = mask.empty() ? 1 : mask[row * extent.x + x];
          values[x] = scale_ * gain_at(static_cast<int>(box.x.begin + x - n.x / 2), ky, kz, file);
        }
      }
    });
    return out;
  }

 private:
  float gain_at(int kx, int ky, int kz, float file) const {
    if (gains_.keep_mean && kx == 0 && ky == 0 && kz == 0) return 1;
    return file * with_profile(gains_.profile, [&](auto shape) {
             return band_gain<shape()>(gains_, kx, ky, kz) *
                    notch_gain<shape()>(gains_, kx, ky, kz);
           });
  }

  Backend& backend_;
  FftFilterOptions options_;
  Gains gains_;
  float scale_;
  GainMask::Read read_mask_;
};

}  // namespace

std::unique_ptr<Source> make_spectrum(const FftFilterOptions& options, const Step& step,
                                      float white) {
  return std::make_unique<Spectrum>(options, step, white);
}

std::unique_ptr<Source> make_gains(const FftFilterOptions& options, const Step& step, float white) {
  return std::make_unique<GainImage>(options, step, white);
}

}  // namespace gpuimg
