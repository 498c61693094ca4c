#pragma once

#include <functional>
#include <numbers>
#include <span>
#include <variant>

#include "core/image/features.hpp"
#include "core/ops/sift/scale_space.hpp"

// A keypoint's angles and descriptors, from gradients on fixed grids, so that all cost the same. A
// team is one thread on the CPU and a warp on the GPU. Histograms hold whole numbers, so the order
// in which its members add does not matter.
namespace gpuimg {

inline constexpr float full_turn = 2 * std::numbers::pi_v<float>;

// The angle of (x, y) in turns, from 0 to 1, to within 0.001°.
GPUIMG_HOST_DEVICE inline float turns_of(float x, float y) {
  const float a = std::abs(x), b = std::abs(y);
  const float t = std::min(a, b) / (std::max(a, b) + 1e-30F), s = t * t;
  float turns = t * (0.15913362F +
                     s * (-0.05256880F + s * (0.02867033F + s * (-0.01355252F + s * 0.00331856F))));
  turns = b > a ? 0.25F - turns : turns;
  turns = x < 0 ? 0.5F - turns : turns;
  return y < 0 ? 1 - turns : turns;
}

// A square of Side × Side gradients, in the team's shared memory.
template <int Side>
struct Patch {
  static constexpr int count = Side * Side, wider = Side + 2;

  std::array<float, wider * wider> values;
  std::array<float, count> strengths, turns;

  // The place of sample `i` along one side, from the middle.
  static constexpr float offset(int i) { return static_cast<float>(i) - (Side - 1) / 2.0F; }

  // (x, y) is the middle, and (step_x, step_y) goes to the next sample of a row. What lies outside
  // the picture has no strength. Returns the greatest one.
  template <class Team>
  GPUIMG_HOST_DEVICE float sample(View<const float> level, float x, float y, float step_x,
                                  float step_y, const std::array<float, count>& window, Team team) {
    const auto right = static_cast<float>(level.extent.x - 1),
               bottom = static_cast<float>(level.extent.y - 1);
    team.template for_each<wider, wider>([&](int column, int row) {
      const float u = offset(column - 1), v = offset(row - 1);
      const float at_x = x + (u * step_x - v * step_y), at_y = y + (u * step_y + v * step_x);
      const bool inside = at_x > 0 && at_x < right && at_y > 0 && at_y < bottom;
      const int i = inside ? static_cast<int>(at_x) : 0, j = inside ? static_cast<int>(at_y) : 0;
      const float *upper = level.data + j * level.pitch + i, *lower = upper + level.pitch;
      const float across = at_x - static_cast<float>(i), down = at_y - static_cast<float>(j);
      const float above = upper[0] + across * (upper[1] - upper[0]),
                  below = lower[0] + across * (lower[1] - lower[0]);
      values[row * wider + column] = inside ? above + down * (below - above) : NAN;
    });
    team.template for_each<Side, Side>([&](int column, int row) {
      const float* centre = &values[(row + 1) * wider + column + 1];
      const float u = centre[1] - centre[-1], v = centre[wider] - centre[-wider];
      const float strength = sqrtf(u * u + v * v) * window[row * Side + column],
                  angle = turns_of(u, v);
      strengths[row * Side + column] = strength > 0 ? strength : 0;
      turns[row * Side + column] = strength > 0 ? angle : 0;
    });
    float greatest = 1e-30F;
    team.template for_each<count, 1>(
        [&](int i, int) { greatest = std::max(greatest, strengths[i]); });
    return team.max(greatest);
  }
};

inline constexpr int angle_side = 12, angle_bins = 36;
inline constexpr float angle_spacing = 0.75;  // In σ, as is the next.
inline constexpr int descriptor_side = 15;
inline constexpr float descriptor_spacing = 1;

// The Gaussian weights of the samples.
struct PatchWindows {
  std::array<float, angle_side * angle_side> angle;
  std::array<float, descriptor_side * descriptor_side> descriptor;
};

struct Oriented {
  static constexpr int most_angles = angle_bins / 2;

  Refined point;
  int octave, layer;
  std::array<float, most_angles> angles;  // In radians, rising from the bin at 0.
};

GPUIMG_HOST_DEVICE inline float sigma_at(const ScaleSpace& space, float layer) {
  return space.sigma * exp2f(layer / static_cast<float>(space.layers));
}

struct AngleWork {
  Patch<angle_side> patch;
  std::array<std::int32_t, angle_bins> sums;
  std::array<float, angle_bins> smooth, peaks;
};

struct Orient {
  using Work = AngleWork;

  ScaleSpace space;
  const PatchWindows* windows = nullptr;
  const SortKey* keys = nullptr;
  Index count = 0;
  bool is_upright = false;
  Oriented* out = nullptr;
  std::uint8_t* angle_counts = nullptr;

  template <class Team>
  GPUIMG_HOST_DEVICE void operator()(Index index, Work& work, Team team) const {
    const Site site = space.site_of(low_half(keys[index]));
    Refined point = refine(space, site, Neighbourhood(space, site));
    if (!space.largest_first) point.score = score_of(keys[index]);
    if (!is_upright) find_peaks(site, point, work, team);
    if (!team.is_first()) return;
    Oriented& oriented = out[index];
    oriented.point = point;
    oriented.octave = site.octave;
    oriented.layer = site.layer;
    int angles = 0;
    for (int bin = 0; bin < angle_bins && !is_upright; ++bin) {
      if (work.peaks[bin] >= 0) oriented.angles[angles++] = work.peaks[bin];
    }
    if (angles == 0) oriented.angles[angles++] = 0;
    angle_counts[index] = static_cast<std::uint8_t>(angles);
  }

  template <class Team>
  GPUIMG_HOST_DEVICE void find_peaks(Site site, const Refined& point, Work& work, Team team) const {
    team.template for_each<angle_bins, 1>([&](int bin, int) { work.sums[bin] = 0; });
    const float unit =
        (1 << 20) / work.patch.sample(space.octaves[site.octave].level(site.layer), point.x,
                                      point.y, angle_spacing * sigma_at(space, point.layer), 0,
                                      windows->angle, team);
    team.template for_each<angle_side * angle_side, 1>([&](int i, int) {
      const float place = work.patch.turns[i] * angle_bins, weight = work.patch.strengths[i] * unit;
      const int bin = static_cast<int>(place);
      const float share = weight * (place - static_cast<float>(bin));
      team.add(work.sums[bin % angle_bins], static_cast<int>(weight - share));
      team.add(work.sums[(bin + 1) % angle_bins], static_cast<int>(share));
    });
    float highest = 0;
    team.template for_each<angle_bins, 1>([&](int bin, int) {
      const auto pair = [&](int step) {
        return static_cast<float>(work.sums[(bin + step) % angle_bins] +
                                  work.sums[(bin + angle_bins - step) % angle_bins]);
      };
      work.smooth[bin] = 3 * pair(0) + 4 * pair(1) + pair(2);
      highest = std::max(highest, work.smooth[bin]);
    });
    highest = team.max(highest);
    team.template for_each<angle_bins, 1>([&](int bin, int) {
      const float own = work.smooth[bin],
                  rise = own - work.smooth[(bin + angle_bins - 1) % angle_bins];
      const float fall = own - work.smooth[(bin + 1) % angle_bins];
      const float place = static_cast<float>(bin) + (rise - fall) / (rise + fall) / 2;
      const float angle = (place < 0 ? place + angle_bins : place) * (full_turn / angle_bins);
      work.peaks[bin] = !(rise > 0 && fall >= 0 && own >= 0.8F * highest) ? -1
                        : angle < full_turn                               ? angle
                                                                          : 0;
    });
  }
};

struct DescriptorWork {
  static constexpr int cells = 6, bins = 8;  // With a rim that takes what spills over.

  Patch<descriptor_side> patch;
  std::array<std::int32_t, cells * cells * bins> sums;
  std::array<float, descriptor_length> values;
};

struct Describe {
  using Work = DescriptorWork;

  ScaleSpace space;
  const PatchWindows* windows = nullptr;
  const Oriented* keypoints = nullptr;
  const std::uint32_t* rows = nullptr;  // A keypoint's number times most_angles, plus an angle's.
  Index count = 0;
  bool is_root = true, pools_sizes = false;
  Keypoint* out = nullptr;
  Descriptor* descriptors = nullptr;

  template <class Team>
  GPUIMG_HOST_DEVICE void operator()(Index index, Work& work, Team team) const {
    const Oriented& keypoint = keypoints[rows[index] / Oriented::most_angles];
    const float angle = keypoint.angles[rows[index] % Oriented::most_angles];
    const Refined point = keypoint.point;
    const float sigma = sigma_at(space, point.layer), pixel = space.octaves[keypoint.octave].pixel;
    if (team.is_first())
      out[index] = {point.x * pixel, point.y * pixel, sigma * pixel, angle, point.score};

    team.template for_each<descriptor_length, 1>([&](int i, int) { work.values[i] = 0; });
    // Differences across two samples blur too, so the level is one sharper than the keypoint's.
    const float cosine = cosf(angle), sine = sinf(angle);
    for (int size = pools_sizes ? -2 : 0; size <= (pools_sizes ? 2 : 0); ++size) {
      const float step = descriptor_spacing * sigma *
                         exp2f(pools_sizes ? 0.4F * static_cast<float>(size) + 0.2F : 0);
      add_histogram(
          work.patch.sample(space.octaves[keypoint.octave].level(keypoint.layer - 1), point.x,
                            point.y, step * cosine, step * sine, windows->descriptor, team),
          work, team);
    }
    normalise(work, descriptors[index], team);
  }

  // Bins turn from +x towards −y, as OpenCV's do.
  template <class Team>
  GPUIMG_HOST_DEVICE static void add_histogram(float greatest, Work& work, Team team) {
    team.template for_each<Work::cells * Work::cells * Work::bins, 1>(
        [&](int i, int) { work.sums[i] = 0; });
    const float unit = (1 << 22) / greatest;
    team.template for_each_apart<descriptor_side, descriptor_side>([&](int column, int row) {
      const auto in_cells = [](int i) {
        return Patch<descriptor_side>::offset(i) * (5.0F / descriptor_side) + 2.5F;
      };
      const int sample = row * descriptor_side + column;
      const float x = in_cells(column), y = in_cells(row),
                  turn = (1 - work.patch.turns[sample]) * Work::bins;
      const int i = static_cast<int>(x), j = static_cast<int>(y), bin = static_cast<int>(turn);
      const float weight = work.patch.strengths[sample] * unit,
                  onward = turn - static_cast<float>(bin);
      GPUIMG_UNROLL
      for (int corner = 0; corner < 4; ++corner) {
        const int right = corner % 2, down = corner / 2;
        const float share = weight * std::abs(static_cast<float>(i + 1 - right) - x) *
                            std::abs(static_cast<float>(j + 1 - down) - y);
        std::int32_t* cell = &work.sums[((j + down) * Work::cells + i + right) * Work::bins];
        team.add(cell[bin & 7], static_cast<int>(share - share * onward));
        team.add(cell[(bin + 1) & 7], static_cast<int>(share * onward));
      }
    });
    team.template for_each<32, 4>([&](int i, int row) {
      work.values[32 * row + i] +=
          static_cast<float>(work.sums[((row + 1) * Work::cells + 1) * Work::bins + i]) *
          (greatest / (1 << 22));
    });
  }

  template <class Team>
  GPUIMG_HOST_DEVICE void normalise(Work& work, Descriptor& descriptor, Team team) const {
    const auto sum = [&](auto term) {
      float mine = 0;
      team.template for_each<descriptor_length, 1>(
          [&](int i, int) { mine += term(work.values[i]); });
      return team.sum(mine);
    };
    const float limit = 0.2F * sqrtf(sum([](float value) { return value * value; }));
    const auto clipped = [&](float value) { return std::min(value, limit); };
    const float total =
        is_root ? sum(clipped)
                : sqrtf(sum([&](float value) { return clipped(value) * clipped(value); }));
    team.template for_each<descriptor_length, 1>([&](int i, int) {
      const float share = total > 0 ? clipped(work.values[i]) / total : 0;
      descriptor[i] = static_cast<std::uint8_t>(
          std::min(512 * (is_root ? sqrtf(share) : share) + 0.5F, 255.0F));
    });
  }
};

using PictureStep = std::variant<SamplePicture, PreparePicture, TakeEverySecond>;

class SiftPrimitives {
 public:
  virtual ~SiftPrimitives() = default;

  virtual void apply(const PictureStep& step) = 0;
  // Appends the keypoint_key() of each site that has one, in any order. It counts what does not
  // fit, too.
  virtual void find_extrema(const ScaleSpace& space, int octave, std::span<SortKey> keys,
                            SiftTally* tally) = 0;
  virtual void orient(const Orient& step) = 0;
  virtual void describe(const Describe& step) = 0;
};

}  // namespace gpuimg
