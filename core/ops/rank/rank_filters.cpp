#include "core/ops/rank/rank_filters.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>
#include "core/ops/rank/primitives.hpp"

namespace gpuimg {
namespace {

constexpr double most_in_median = 1 << 15;

Extent widened_by(Extent extent, Offset radius) {
  for (int axis = 0; axis < 3; ++axis) extent[axis] += 2 * radius[axis];
  return extent;
}

Offset box_radius(const Lengths& lengths, const Subject& subject) {
  const Offset radius = rounded(lengths.in_voxels(subject, "--radius"));
  if (radius == Offset{} && subject.frame_extent().voxels() > 1)
    throw Error("--radius comes to 0 voxels along every axis; give a larger one");
  return radius;
}

// An output depends on the input within `reach`.
class BoxFilter : public LocalFilter {
 public:
  BoxFilter(const Step& step, Offset radius, Index reaches, Border border)
      : LocalFilter(step),
        radius_(radius),
        border_(border),
        reach_{reaches * radius.x, reaches * radius.y, reaches * radius.z} {}

  Facts results() const override { return {{"box", to_string(widened_by({}, radius_))}}; }

 protected:
  Offset radius_;
  Border border_;

 private:
  Range input_range(int axis, Range output) const override {
    return held_for({output.begin - reach_[axis], output.end + reach_[axis]}, info_.extent[axis],
                    border_);
  }
  Extent input_extent(Extent output) const override { return widened_by(output, reach_); }
  bool takes_frames() const override { return true; }

  void carry(const Placement& place, View<const float> in, View<float> out) override {
    backend_.combine(Combine::copy, in.crop(place.output.within(place.input)), out);
  }

  Offset reach_;
};

class MedianFilter final : public BoxFilter {
 public:
  MedianFilter(const Step& step, Offset radius, Border border)
      : BoxFilter(step, radius, 1, border) {}

  ResultKind kind() const override { return ResultKind::filtered; }
  ErrorBound bound(const ErrorBound& input) const override { return {input.peak, input.error}; }

 private:
  Extent extended(Extent out) const {
    const Index frames = ceil_div(out.z, info_.extent.z);
    return widened_by({round_up(out.x, Medians::tile), round_up(out.y, Medians::tile), out.z},
                      {radius_.x, radius_.y, frames * radius_.z});
  }
  Index work_bytes(Extent /*in*/, Extent out) const override { return volume_bytes(extended(out)); }
  double estimated_ms(Extent out) const override {
    const double box = real(widened_by({}, radius_).voxels());
    return step_.work.compute_ms((box < 50 ? 3e-7 : 8e-6) * box * real(out.voxels()));
  }

  void run(const Placement& place, View<const float> in, View<float> out) override {
    const Volume block = backend_.make_volume(extended(out.extent));
    const Offset origin =
        place.output.within(place.input).moved_by({-radius_.x, -radius_.y, -radius_.z}).corner();
    backend_.ranks().extend(
        {in, block.view, {origin, border_}, static_cast<std::uint32_t>(place.output.frames)});
    backend_.ranks().take_medians(
        {block.view, out, radius_, static_cast<std::uint32_t>(place.output.z.size())});
  }
};

// The distance from an opening: the largest of the boxes' least values. For dark objects it is the
// other way round. A box is a line along each axis in turn, and a long line is several short ones.
class TophatFilter final : public BoxFilter {
 public:
  TophatFilter(const Step& step, Offset radius, Polarity polarity)
      : BoxFilter(step, radius, 2, Border::nearest) {
    const float sign = polarity == Polarity::bright ? -1 : 1;
    // x goes in the middle, where its two passes become one. z comes last only if it is alone,
    // since that pass needs the result and the input to have rows of one length.
    const bool has_only_z_beside_x = radius.y == 0 && radius.z > 0;
    for (const int axis : has_only_z_beside_x ? std::array{0, 1, 2} : std::array{1, 2, 0}) {
      for (Index left = radius[axis]; left > 0; left -= LineExtremes::widest_radius)
        lines_.push_back({axis, std::min<Index>(left, LineExtremes::widest_radius), sign});
    }
    if (lines_.empty()) lines_.push_back({1, 0, sign});
    for (Index i = std::ssize(lines_) - 1; i >= 0; --i)
      lines_.push_back({lines_[i].axis, lines_[i].radius, -sign});
    if (const auto middle = lines_.begin() + std::ssize(lines_) / 2; middle->axis == 0)
      lines_.erase(std::prev(middle))->is_opening = true;
  }

  ResultKind kind() const override { return ResultKind::rescaled; }
  ErrorBound bound(const ErrorBound& input) const override { return input.filtered(2); }

 private:
  struct Line {
    int axis;
    Index radius;
    float sign;
    bool is_opening = false;
  };

  Index work_bytes(Extent in, Extent /*out*/) const override { return 2 * volume_bytes(in); }
  double estimated_ms(Extent out) const override {
    return step_.work.compute_ms(
        2e-6 * real(std::ssize(lines_) * with_halo(out, radius_, info_.extent).voxels()));
  }

  void run(const Placement& place, View<const float> in, View<float> out) override {
    Offset halo{2 * radius_.x, 2 * radius_.y, 2 * radius_.z};
    Box held = place.input;
    Volume made;
    for (const Line& line : lines_) {
      const bool is_last = &line == &lines_.back();
      halo[line.axis] -= (line.is_opening ? 2 : 1) * line.radius;
      const Box wanted = with_halo(place.output, halo, info_.extent);
      Volume next = is_last ? Volume{{}, out} : backend_.make_volume(wanted.extent());
      LineExtremes pass{.in = made.memory ? made.view : in,
                        .out = next.view,
                        .is_along_x = line.axis == 0,
                        .first = wanted[line.axis].begin - held[line.axis].begin,
                        .radius = static_cast<int>(line.radius),
                        .sign = line.sign,
                        .is_opening = line.is_opening};
      if (is_last) pass.original = in.crop(wanted.within(place.input));
      if (line.axis == 2) {
        pass.in = pass.in.planes_as_rows(wanted.frames);
        pass.out = pass.out.planes_as_rows(wanted.frames);
        pass.original = pass.original.planes_as_rows(wanted.frames);
      }
      backend_.ranks().take_extremes(pass);
      made = std::move(next);
      held = wanted;
    }
  }

  std::vector<Line> lines_;
};

class Median final : public Operation {
 public:
  explicit Median(MedianOptions options) : options_(std::move(options)) {}

  Facts parameters() const override {
    return {{"radius", options_.radius.text()},
            {"border", std::string(border_names.at(static_cast<int>(options_.border)))}};
  }

  std::unique_ptr<Stage> attach(const Step& step) const override {
    const Offset radius = box_radius(options_.radius, step);
    if (const Extent box = widened_by({}, radius);
        real(box.x) * real(box.y) * real(box.z) > most_in_median) {
      throw Error(
          fmt::format("--radius gives a box of {}, but a median's may hold at most {} voxels; give "
                      "a smaller one, or `resize` first",
                      to_string(box), most_in_median));
    }
    return std::make_unique<MedianFilter>(step, radius, options_.border);
  }

 private:
  MedianOptions options_;
};

class Tophat final : public Operation {
 public:
  explicit Tophat(TophatOptions options) : options_(std::move(options)) {}

  Facts parameters() const override {
    return {{"radius", options_.radius.text()},
            {"polarity", std::string(polarity_names.at(static_cast<int>(options_.polarity)))}};
  }

  std::unique_ptr<Stage> attach(const Step& step) const override {
    Offset radius = box_radius(options_.radius, step);
    for (int axis = 0; axis < 3; ++axis)
      radius[axis] = std::min(radius[axis], step.image.extent[axis] - 1);
    return std::make_unique<TophatFilter>(step, radius, options_.polarity);
  }

 private:
  TophatOptions options_;
};

}  // namespace

std::unique_ptr<Operation> make_median(const MedianOptions& options) {
  if (options.radius.values == Vector3{})
    throw UsageError("--radius is 0; give 1 for a box of 3 voxels");
  return std::make_unique<Median>(options);
}

std::unique_ptr<Operation> make_tophat(const TophatOptions& options) {
  if (options.radius.values == Vector3{})
    throw UsageError("--radius is 0; give one above that of the largest object, such as 30");
  return std::make_unique<Tophat>(options);
}

}  // namespace gpuimg
