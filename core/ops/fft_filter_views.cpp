#include "core/ops/fft_filter_views.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/fft_filter_design.hpp"
#include "core/ops/fourier_task.hpp"
#include "core/parallel.hpp"

namespace gpuimg {
namespace {

RowPlan every_column(const FftFilterOptions& options, Index width) {
  RowPlan plan{width, width, width / 2 + 1};
  if (options.fill) plan.fill = static_cast<float>(*options.fill);
  return plan;
}

class SpectrumTask final : public FourierTask {
 public:
  SpectrumTask(const FftFilterOptions& options, const Subject& subject, Backend& cpu, float white)
      : FourierTask(subject, cpu, every_column(options, subject.image.extent.x),
                    transformed_extent(subject)),
        white_(white) {}

  // A side result has no say in the choice of back end, and is not verified.
  double estimated_ms() const override { return 0; }
  double tolerance(double /*peak*/) const override { return 0; }

 private:
  // Each value becomes the amplitudes of a centred row at this x frequency and at its negative. So
  // a slab of the result needs only its own rows of the columns.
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

  void emit(const Placement& place, View<const float> /*in*/, const Frequency* columns,
            View<float> out) override {
    const Index width = out.extent.x, rows = out.extent.rows();
    parallel_ranges(rows, width, [&](Range range) {
      for (Index row = range.begin; row < range.end; ++row) {
        float* const values = out.row(row);
        for (Index k = 0; k < plan_.columns; ++k) {
          values[centred_place(mirrored_frequency(k, width), width)] = columns[k * rows + row].im;
          values[centred_place(k, width)] = columns[k * rows + row].re;
        }
        const Index plane = subject_.per_plane ? place.output.z.begin + row / out.extent.y : 0;
        const float peak = peaks_.at({place.channel, plane});
        if (white_ == 0 || !(peak > 0)) continue;
        const float scale = white_ / std::log1p(peak);
        for (Index x = 0; x < width; ++x) values[x] = scale * std::log1p(values[x]);
      }
    });
  }

  float white_;
  std::map<std::pair<Index, Index>, float> peaks_;  // By channel and plane.
};

class MaskTask final : public Task {
 public:
  MaskTask(FftFilterOptions options, const Subject& subject, float white)
      : options_(std::move(options)), scale_(white == 0 ? 1 : white) {
    options_.pad = false;
    gains_ = design_filter(options_, subject).gains;
  }

  Extent output_extent() const override {
    return options_.mask ? options_.mask->extent : gains_.size;
  }
  Range input_range(int /*axis*/, Range /*output*/) const override { return {0, 1}; }  // Unused.
  Index halo(int /*axis*/) const override { return 0; }
  Index work_bytes(Extent /*in*/, Extent out) const override { return 3 * volume_bytes(out); }

  void run(const Placement& place, View<const float> /*in*/, View<float> out) override {
    const Slab& slab = place.output;
    if (options_.mask && !read_mask_) read_mask_ = options_.mask->open();
    const std::vector<float> mask = read_mask_ ? read_mask_(slab) : std::vector<float>{};
    const Extent n = gains_.size;
    parallel_ranges(out.extent.rows(), n.x, [&](Range rows) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const auto ky = static_cast<int>(slab.y.begin + row % out.extent.y - n.y / 2);
        const auto kz =
            static_cast<int>(n.z == 1 ? 0 : slab.z.begin + row / out.extent.y - n.z / 2);
        float* const values = out.row(row);
        for (Index x = 0; x < n.x; ++x) {
          const float file = mask.empty() ? 1 : mask[row * n.x + x];
          values[x] = scale_ * gain_at(static_cast<int>(x - n.x / 2), ky, kz, file);
        }
      }
    });
  }
  void carry(const Placement& place, View<const float> in, View<float> out) override {
    run(place, in, out);
  }

  double estimated_ms() const override { return 0; }
  double tolerance(double /*peak*/) const override { return 0; }

 private:
  float gain_at(int kx, int ky, int kz, float file) const {
    if (gains_.keep_mean && kx == 0 && ky == 0 && kz == 0) return 1;
    return file * with_profile(gains_.profile, [&](auto shape) {
             return band_gain<shape()>(gains_, kx, ky, kz) *
                    notch_gain<shape()>(gains_, kx, ky, kz);
           });
  }

  FftFilterOptions options_;
  Gains gains_;
  float scale_;
  GainMask::Read read_mask_;
};

}  // namespace

std::vector<SideResult> fft_filter_views(const FftFilterOptions& options) {
  return {{"spectrum", Look::spectrum, true,
           [&options](const Subject& subject, Backend& cpu, float white) -> std::unique_ptr<Task> {
             return std::make_unique<SpectrumTask>(options, subject, cpu, white);
           }},
          {"mask", Look::gains, false,
           [&options](const Subject& subject, Backend&, float white) -> std::unique_ptr<Task> {
             return std::make_unique<MaskTask>(options, subject, white);
           }}};
}

}  // namespace gpuimg
