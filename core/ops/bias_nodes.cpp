#include "core/ops/bias_nodes.hpp"

#include "core/image/grid.hpp"
#include "core/image/sample_stride.hpp"
#include "core/ops/bias_primitives.hpp"
#include "core/ops/split_in_two.hpp"

namespace gpuimg {
namespace {

constexpr double grains_in_spread = 18;
constexpr Index most_nodes_along = 160;
// The difference in level across one grain at which a node's weight has fallen to an eighth.
constexpr double flat_within = 0.078;

// Where the voxels that count lie.
struct Spread {
  double count = 0;
  Vector3 sum{}, squares{};
  Offset first{std::numeric_limits<Index>::max(), std::numeric_limits<Index>::max(),
               std::numeric_limits<Index>::max()},
      last;
  float lowest = std::numeric_limits<float>::max(), highest = 0;

  void add(const RowSpan& span, Index y, Index z) {
    if (span.count == 0) return;
    const Offset from{span.first, y, z}, to{span.last, y, z};
    count += span.count;
    for (int axis = 0; axis < 3; ++axis) {
      const double middle = static_cast<double>(from[axis] + to[axis]) / 2,
                   length = static_cast<double>(to[axis] - from[axis]);
      sum[axis] += span.count * middle;
      squares[axis] += span.count * (middle * middle + length * length / 12);
      first[axis] = std::min(first[axis], from[axis]);
      last[axis] = std::max(last[axis], to[axis]);
    }
    lowest = std::min(lowest, span.lowest);
    highest = std::max(highest, span.highest);
  }

  // Over the two longest axes, so that a thin slab counts like the volume that it was cut from.
  double size(Vector3 spacing) const {
    Vector3 variances{};
    for (int axis = 0; axis < 3; ++axis) {
      variances[axis] =
          (squares[axis] / count - std::pow(sum[axis] / count, 2)) * spacing[axis] * spacing[axis];
    }
    std::ranges::sort(variances);
    return std::sqrt((variances[1] + variances[2]) / 2);
  }
};

Vector3 spacing_of(const Geometry& geometry) {
  const double usual = geometry.spacing[0].value_or(1);
  return {usual, geometry.spacing[1].value_or(usual), geometry.spacing[2].value_or(usual)};
}

class Gatherer {
 public:
  Gatherer(Backend& backend, Extent whole, Frame& scan, Frame* mask)
      : backend_(backend), whole_(whole), scan_(scan), mask_(mask) {
    if (mask == nullptr) least_ = foreground_threshold();
  }

  Spread survey() {
    Spread spread;
    for (const Slab& slab : scan_.cut(whole_, [&](Extent part) { return cost(part); })) {
      const Grid<RowSpan> spans(backend_.memory(), slab.extent(1));
      backend_.bias().apply(SpanRows{select(slab), spans.view.data});
      const std::vector<RowSpan> rows = backend_.to_host(spans.view.data, spans.view.extent.rows());
      auto span = rows.begin();
      for (Index z = slab.z.begin; z < slab.z.end; ++z) {
        for (Index y = slab.y.begin; y < slab.y.end; ++y) spread.add(*span++, y, z);
      }
    }
    return spread;
  }

  void average(Offset corner, Extent box, BiasNodes& nodes) {
    const Slab all = Slab::whole(nodes.extent());
    const auto bytes = [&](Extent part) {
      return cost(
          {whole_.x, std::min(part.y * box.y, whole_.y), std::min(part.z * box.z, whole_.z)});
    };
    for (const Slab& part : scan_.cut(nodes.extent(), bytes)) {
      const auto voxels = [&](int axis, Range range) {
        return Range{corner[axis] + range.begin * box[axis],
                     std::min(corner[axis] + range.end * box[axis], whole_[axis])};
      };
      backend_.bias().apply(AverageBoxes{select({0, voxels(2, part.z), voxels(1, part.y)}),
                                         {corner.x, 0, 0},
                                         box,
                                         static_cast<float>(1 / nodes.unit),
                                         crop(nodes.masses.view, all, part),
                                         crop(nodes.levels.view, all, part)});
    }
  }

 private:
  Index cost(Extent slab) const {
    return scan_.load_bytes(slab) + (mask_ != nullptr ? mask_->load_bytes(slab) : 0) +
           Grid<RowSpan>::bytes({1, slab.y, slab.z});
  }

  Selection select(const Slab& slab) {
    return {scan_.load(slab), mask_ != nullptr ? mask_->load(slab) : View<const float>{}, least_};
  }

  std::vector<float> sparse_sample() {
    const Index stride = sample_stride(whole_, 1 << 13);
    std::vector<float> sample;
    for (const Slab& slab : scan_.cut(whole_, [&](Extent part) { return cost(part); })) {
      const Index start = (slab.z.begin * whole_.y + slab.y.begin) * whole_.x,
                  first = modulo(-start, stride);
      const Index count = ceil_div(slab.extent(whole_.x).voxels() - first, stride);
      if (count == 0) continue;
      const Grid<float> out(backend_.memory(), {count});
      backend_.bias().apply(
          TakeSparseSample{scan_.load(slab), first, stride, count, out.view.data});
      std::ranges::copy_if(backend_.to_host(out.view.data, count), std::back_inserter(sample),
                           is_finite<float>);
    }
    return sample;
  }

  // Half of Otsu's threshold, which would cut into dark tissue and shaded parts.
  float foreground_threshold() {
    std::vector<float> sample = sparse_sample();
    std::ranges::sort(sample, std::greater{});
    const auto positive = std::ranges::count_if(sample, [](float value) { return value > 0; });
    if (positive == 0) return 0;
    const float bright = sample[positive / 100];
    for (float& value : sample) value = std::clamp(value, 0.0F, bright);
    return static_cast<float>(split_in_two(sample).threshold() / 2);
  }

  Backend& backend_;
  Extent whole_;
  Frame& scan_;
  Frame* mask_;
  float least_ = 0;
};

}  // namespace

BiasNodes gather_nodes(Backend& backend, const Subject& subject, Frame& scan, Frame* mask) {
  Gatherer gatherer(backend, subject.frame_extent(), scan, mask);
  const Spread spread = gatherer.survey();
  if (spread.count == 0) {
    throw NothingToFit(
        mask != nullptr
            ? "the mask is empty, or covers no positive voxel; give one that is above 0 in "
              "the tissue"
            : "it has no positive voxel to fit a field to; give a magnitude image");
  }
  if (spread.lowest == spread.highest) {
    throw NothingToFit(std::string("it is constant") +
                       (mask != nullptr ? " in the mask" : " where it is not dark") +
                       ", so it shows no field; check that it is the scan, and not a mask");
  }
  const Vector3 spacing = spacing_of(subject.image.geometry);
  const double grain = spread.size(spacing) / grains_in_spread;
  BiasNodes nodes{.unit = spread.highest, .volume = spread.count};
  Extent box, extent;
  for (int axis = 0; axis < 3; ++axis) {
    const Index length = spread.last[axis] - spread.first[axis] + 1;
    box[axis] = std::clamp<Index>(std::llround(grain / spacing[axis]),
                                  ceil_div(length, most_nodes_along), length);
    extent[axis] = ceil_div(length, box[axis]);
    const auto side = static_cast<double>(box[axis]);
    nodes.grain[axis] = grain / spacing[axis] / side;
    if (length > 1) nodes.volume *= spacing[axis] / grain;
    nodes.to_voxels.steps[axis][axis] = side;
    nodes.to_voxels.origin[axis] = static_cast<double>(spread.first[axis]) + (side - 1) / 2;
  }
  for (Volume* volume : {&nodes.masses, &nodes.levels, &nodes.flatness})
    *volume = backend.make_volume(extent);
  gatherer.average(spread.first, box, nodes);

  WeighFlatness flatness{.levels = nodes.levels.view, .out = nodes.flatness.view};
  const int axes = (extent.x > 1 ? 1 : 0) + (extent.y > 1 ? 1 : 0) + (extent.z > 1 ? 1 : 0);
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[axis] == 1) continue;
    flatness.scales[axis] = static_cast<float>(
        std::pow(std::min(nodes.grain[axis], 1.5) / flat_within, 2) / (2 * axes));
  }
  backend.bias().apply(flatness);
  return nodes;
}

}  // namespace gpuimg
