#include "core/ops/sift/extraction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/base/statistics.hpp"
#include "core/image/visit_type.hpp"
#include "core/ops/sift/pyramid.hpp"

namespace gpuimg {
namespace {

template <int Side>
std::array<float, Patch<Side>::count> gaussian_window(double deviation, double radius) {
  std::array<float, Patch<Side>::count> window{};
  for (int i = 0; i < Side * Side; ++i) {
    const double distance =
        std::hypot(Patch<Side>::offset(i % Side), Patch<Side>::offset(i / Side));
    if (distance <= radius)
      window[i] = static_cast<float>(std::exp(-std::pow(distance / deviation, 2) / 2));
  }
  return window;
}

// 1.5 σ wide for the angle, and half of the descriptor's four cells for that.
const std::vector<PatchWindows>& patch_windows() {
  static const std::vector<PatchWindows> windows{
      {gaussian_window<angle_side>(1.5 / angle_spacing, angle_side / 2.0),
       gaussian_window<descriptor_side>(2.0 * descriptor_side / 5, descriptor_side)}};
  return windows;
}

double white_of(const ImageInfo& image) {
  return image.white.value_or(visit_type(image.type, []<class T>(T) {
    if constexpr (std::is_integral_v<T>) return static_cast<double>(std::numeric_limits<T>::max());
    return 1.0;
  }));
}

void require_room(Extent picture, const ImageInfo& image, const SiftOptions& options,
                  Index memory) {
  // The stored picture, it and its mask as floats, and lists for a usual number of features. To be
  // shrunk, it is held whole as well.
  const auto needed = [&](Extent extent) {
    return Pyramid::bytes(extent, options) +
           extent.voxels() * (image.channels * size_of(image.type) + 12) +
           (extent == picture ? 0 : picture.voxels() * (image.voxel_bytes() + 8));
  };
  const auto is_numbered = [&](Extent extent) {
    return Pyramid::sites(extent, options) <= std::numeric_limits<std::uint32_t>::max() &&
           std::max(extent.x, extent.y) < 1 << 20;
  };
  Extent fitting = picture;
  for (double share = 1;
       fitting.voxels() > 1 && (needed(fitting) > memory || !is_numbered(fitting));) {
    share *= 0.99;
    for (const int axis : {0, 1})
      fitting[axis] = std::max<Index>(std::llround(share * static_cast<double>(picture[axis])), 1);
  }
  if (fitting == picture) return;
  const std::string remedy = fmt::format("{}shrink it to {} with --max-size {}",
                                         options.no_upscale ? "" : "add --no-upscale, or ",
                                         to_string(fitting), std::max(fitting.x, fitting.y));
  if (!is_numbered(picture))
    throw Error(fmt::format("{} is more than sift can take; {}", to_string(picture), remedy));
  throw OverMemoryLimit(fmt::format("{} needs {} MiB, but {} MiB may be used; raise --memory{}",
                                    to_string(picture), ceil_div(needed(picture), 1 << 20),
                                    memory >> 20, fitting.voxels() > 1 ? ", or " + remedy : ""));
}

// By score, and then by place. The back end's order among equal scores is that of the sites.
void sort_rows(Features& features, bool is_sorted_by_score) {
  const auto rank = [](const Keypoint& k) {
    return std::tuple(-k.score, k.y, k.x, k.size, k.angle);
  };
  auto& keypoints = features.keypoints;
  std::vector<std::size_t> order;
  for (std::size_t first = 0, end = 0; first < keypoints.size(); first = end) {
    while (end < keypoints.size() &&
           (!is_sorted_by_score || keypoints[end].score == keypoints[first].score))
      ++end;
    if (std::ranges::is_sorted(std::span(keypoints).subspan(first, end - first), {}, rank))
      continue;
    order.resize(end - first);
    std::iota(order.begin(), order.end(), first);
    std::ranges::stable_sort(order, {}, [&](std::size_t row) { return rank(keypoints[row]); });
    const auto reorder = [&](auto& rows) {
      const std::vector before(&rows[first], &rows[first] + order.size());
      for (auto i = first; i < end; ++i) rows[i] = before[order[i - first] - first];
    };
    reorder(keypoints);
    reorder(features.descriptors);
  }
}

// Where the values lie, but for a thousandth at each end, so that hot pixels do not count. Nor do
// 0 and `white`, which stand for no data and for saturation.
struct ValueRange {
  double low = 0, high = 0;

  ValueRange(std::vector<float> sample, double white) {
    std::erase_if(
        sample, [&](float value) { return !std::isfinite(value) || value == 0 || value == white; });
    if (!sample.empty()) std::tie(low, high) = trimmed_range(sample, 1000);
  }

  double spread() const { return high - low; }
};

class SiftSearch final : public FeatureSearch {
 public:
  SiftSearch(const SiftOptions& options, const Step& step, std::atomic<bool>& has_named_keep)
      : options_(options),
        step_(step),
        backend_(step.work.backend),
        extent_(step.frame_extent()),
        scale_(options.intensity_scale.value_or(1 / white_of(step.file))),
        is_byte_(size_of(step.file.type) == 1),
        has_named_keep_(has_named_keep) {}

  void prepare() override {
    pyramid_ = std::make_unique<Pyramid>(backend_, extent_, options_);
    windows_ = backend_.to_back_end(patch_windows());
  }

  Cost cost(const Demand& demand) const override {
    const double ms_per_pixel = (options_.no_upscale ? 4e-5 : 1.5e-4) * (options_.dsp ? 2 : 1);
    const Cost mask = step_.mask != nullptr ? step_.mask->cost({extent_}) : Cost{};
    return (step_.input.cost(demand) + mask + Cost{.held = Pyramid::bytes(extent_, options_)})
        .then(0, 0, step_.work.compute_ms(ms_per_pixel * real(demand.extent().voxels())));
  }

  Features run(const Demand& demand, Index image) override {
    if (pyramid_->space().octave_count == 0) return {};
    const Box whole = Box::whole(extent_, image);
    step_.input.expect(demand, {whole});
    const Volume mask =
        step_.mask != nullptr
            ? step_.mask->read(
                  Box::whole(extent_).moved_by({0, 0, image % step_.mask->info().extent.z}), 0)
            : Volume{};
    pyramid_->space().mask = mask.view;
    Grid<SortKey> keys;
    Grid<float> sample;
    const Index found = find_keypoints(step_.input.read(whole, 0).view, keys, sample);
    std::vector<float> values = values_of(sample);
    backend_.sort({keys.view.data, static_cast<std::size_t>(found)});
    // Every keypoint gives a row at least, so the rest need no angle.
    const Index count = std::min(found, most_rows());
    if (count == 0) {
      warn_of_range(std::move(values));
      return {};
    }

    const Grid<Oriented> oriented(backend_.memory(), {count});
    const Grid<std::uint8_t> angle_counts(backend_.memory(), {count});
    backend_.sift().orient({pyramid_->space(), as<PatchWindows>(windows_), keys.view.data, count,
                            options_.upright, oriented.view.data, angle_counts.view.data});
    warn_of_range(std::move(values));  // While a GPU works.
    return describe(oriented.view.data,
                    list_rows(backend_.to_host(angle_counts.view.data, count), found));
  }

 private:
  Index most_rows() const {
    constexpr double most_numbered = 1 << 27;
    const auto by_ratio = static_cast<Index>(
        std::min(options_.feature_ratio * static_cast<double>(extent_.voxels()), most_numbered));
    return options_.max_features > 0 ? std::min<Index>(by_ratio, options_.max_features) : by_ratio;
  }

  std::vector<float> values_of(const Grid<float>& sample) {
    return backend_.to_host(sample.view.data, sample.view.extent.x);
  }

  Index find_keypoints(View<const float> picture, Grid<SortKey>& keys, Grid<float>& sample) {
    SamplePicture sampling{picture, sample_stride(extent_, options_.stretches ? 1 << 16 : 1 << 13)};
    sample = Grid<float>(backend_.memory(), sampling.extent());
    sampling.out = sample.view.data;
    backend_.sift().apply(sampling);
    const ValueRange range(options_.stretches ? values_of(sample) : std::vector<float>{},
                           white_of(step_.file));
    const auto scale = static_cast<float>(range.spread() > 1e-30 ? 1 / range.spread() : scale_);

    const ScaleSpace& space = pyramid_->space();
    Buffer tally;
    const auto start = [&](Index room) {
      keys = Grid<SortKey>(backend_.memory(), {room});
      tally = backend_.to_back_end(std::vector<SiftTally>(1));
    };
    const auto search = [&](int octave) {
      backend_.sift().find_extrema(space, octave,
                                   {keys.view.data, static_cast<std::size_t>(keys.view.extent.x)},
                                   as<SiftTally>(tally));
    };
    start(extent_.voxels() / 32);
    pyramid_->build(picture, static_cast<float>(range.low), scale, as<SiftTally>(tally), search);
    const SiftTally noted = backend_.to_host(as<SiftTally>(tally), 1).front();
    if (noted.saw_non_finite != 0)
      step_.warn("NaN and infinite pixels are taken as 0; --mask keeps features off them");
    if (noted.extrema > keys.view.extent.x) {
      start(noted.extrema);
      for (int octave = 0; octave < space.octave_count; ++octave) search(octave);
    }
    return noted.extrema;
  }

  void warn_of_range(std::vector<float> sample) {
    if (options_.intensity_scale || options_.stretches || has_warned_) return;
    const ValueRange range(std::move(sample), white_of(step_.file));
    const double spread = range.spread() * scale_;
    // As from a camera of 14 bits or fewer, in a file of 16.
    const bool is_dim = !is_byte_ && std::max(range.high, -range.low) * scale_ < 0.26;
    if (spread == 0 || (spread >= 0.1 && spread <= 2 && !is_dim)) return;
    has_warned_ = true;
    step_.warn(fmt::format(
        "its values lie from about {:.5g} to {:.5g}, where white is taken as {:.0f}, so too {} "
        "features pass; give --intensity-scale {:.3g}, or auto for each picture's own",
        range.low, range.high, 1 / scale_, spread > 2 ? "many" : "few", 1 / range.spread()));
  }

  std::vector<std::uint32_t> list_rows(const std::vector<std::uint8_t>& angle_counts,
                                       Index keypoints) const {
    std::vector<std::uint32_t> rows;
    rows.reserve(2 * angle_counts.size());
    for (std::uint32_t keypoint = 0; keypoint < angle_counts.size(); ++keypoint) {
      for (int angle = 0; angle < angle_counts[keypoint]; ++angle)
        rows.push_back(keypoint * Oriented::most_angles + angle);
    }
    if (std::max(std::ssize(rows), keypoints) > most_rows() &&
        most_rows() != options_.max_features) {
      step_.warn(fmt::format("only the {} {} features are kept; raise --feature-ratio for more",
                             most_rows(), options_.keep == Keep::coarse ? "largest" : "strongest"));
    } else if (keypoints > 2 * most_rows() && !options_.keep && !has_named_keep_.exchange(true)) {
      step_.warn(
          "--max-features drops most features, and the strongest of a large photo are often mere "
          "speckle; give --keep coarse for matching, or --keep strongest to silence this");
    }
    rows.resize(std::min(std::ssize(rows), most_rows()));
    return rows;
  }

  Features describe(const Oriented* oriented, const std::vector<std::uint32_t>& rows) {
    const Index count = std::ssize(rows);
    const Buffer stored_rows = backend_.to_back_end(rows);
    const Grid<Keypoint> keypoints(backend_.memory(), {count});
    const Grid<Descriptor> descriptors(backend_.memory(), {count});
    backend_.sift().describe({pyramid_->space(), as<PatchWindows>(windows_), oriented,
                              as<std::uint32_t>(stored_rows), count,
                              options_.descriptor == DescriptorForm::root, options_.dsp,
                              keypoints.view.data, descriptors.view.data});
    Features features;
    step_.work.clock.time(&StageTimes::download, [&] {
      features = {backend_.to_host(keypoints.view.data, count),
                  backend_.to_host(descriptors.view.data, count)};
      sort_rows(features, options_.keep != Keep::coarse);
    });
    return features;
  }

  SiftOptions options_;
  const Step& step_;
  Backend& backend_;
  Extent extent_;
  double scale_;
  bool is_byte_;
  std::atomic<bool>& has_named_keep_;
  bool has_warned_ = false;  // Planes of one file would each name another scale.
  std::unique_ptr<Pyramid> pyramid_;
  Buffer windows_;
};

}  // namespace

std::unique_ptr<FeatureSearch> make_sift_search(const SiftOptions& options, const Step& step,
                                                std::atomic<bool>& has_named_keep) {
  // A photo has a feature for every few hundred pixels without the upscaled octave, whose own are
  // the smallest.
  constexpr Index pixels_for_a_feature = 500;
  SiftOptions own = options;
  const Extent extent = step.frame_extent();
  const bool was_shrunk = std::max(extent.x, extent.y) == options.max_size;
  own.no_upscale |= options.keep == Keep::coarse && options.max_features > 0 &&
                    (was_shrunk || extent.voxels() > pixels_for_a_feature * options.max_features);
  require_room(step.frame_extent(), step.file, own, step.work.budget.back_end);
  return std::make_unique<SiftSearch>(own, step, has_named_keep);
}

}  // namespace gpuimg
