#include "core/ops/bias/nodes.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <string>
#include <vector>

#include "core/base/statistics.hpp"
#include "core/ops/bias/primitives.hpp"

namespace gpuimg {
namespace {

constexpr double grains_in_spread = 18;
constexpr Index most_nodes_along = 160;
// The difference in level across one grain at which a node's weight has fallen to an eighth.
constexpr double flat_within = 0.1;

// Over the two longest axes, so that a thin slab counts like the volume that it was cut from.
double size_of(const Spread& spread, Vector3 spacing) {
  Vector3 variances{};
  for (int axis = 0; axis < 3; ++axis) {
    variances[axis] =
        (spread.squares[axis] / spread.count - std::pow(spread.sum[axis] / spread.count, 2)) *
        spacing[axis] * spacing[axis];
  }
  std::ranges::sort(variances);
  return std::sqrt((variances[1] + variances[2]) / 2);
}

Vector3 spacing_of(const Geometry& geometry) {
  const double usual = geometry.spacing[0].value_or(1);
  return {usual, geometry.spacing[1].value_or(usual), geometry.spacing[2].value_or(usual)};
}

class Gatherer {
 public:
  Gatherer(Workspace& work, const FitInput& input, const FieldRenderer* correction,
           float& noise_floor)
      : work_(work),
        backend_(work.backend),
        whole_(input.scan.info().extent),
        input_(input),
        correction_(correction) {
    // The tails of a map of probabilities would else set the fit's box and the mean that is kept.
    if (input.weights != nullptr) least_weight_ = survey().heaviest / 100;
    if (input.mask != nullptr) return;
    const std::vector<float> sample = sparse_sample(&Selection::judged);
    least_ = foreground_threshold(sample);
    if (correction == nullptr) {
      noise_floor = above_noise(sample, least_);
    } else {
      least_raw_ = noise_floor;
    }
  }

  Spread survey() {
    Spread spread;
    for_each_slab([&](const Box& slab, const Selection& selection) {
      const Grid<Spread> rows(backend_.memory(), {1, slab.y.size(), slab.z.size()});
      backend_.bias().apply(SpanRows{selection, slab.corner(), rows.view.data});
      spread.add(total_of(backend_, rows));
    });
    if (spread.has_bad_weight)
      throw Error("some of its weights are negative or infinite; give --weights of 0 and above");
    return spread;
  }

  void average(Offset corner, Extent box, float heaviest, BiasNodes& nodes) {
    const auto voxels_of = [&](const Box& part) {
      Box voxels = Box::whole(whole_, input_.frame);
      if (part.extent() == nodes.extent() && slabs_.block == whole_) return voxels;
      for (const int axis : {1, 2})
        voxels[axis] = Range{part[axis].begin * box[axis], part[axis].end * box[axis]}
                           .moved_by(corner[axis])
                           .shared_with(voxels[axis]);
      return voxels;
    };
    const auto demand_for = [&](Extent part) {
      return Demand{voxels_of(Box::whole(part)).extent()};
    };
    const Plan plan = work_.plan(
        nodes.extent(), 1, [&](const Demand& demand) { return cost(demand_for(demand.block)); },
        Cuts::slabs);
    const std::vector<Box> parts = plan.boxes(1);
    std::vector<Box> boxes(parts.size());
    std::ranges::transform(parts, boxes.begin(), voxels_of);
    auto part = parts.begin();
    pull(demand_for(plan.demand.block), boxes, [&](const Box& held, const Selection& selection) {
      const Offset first{corner.x, corner.y + part->y.begin * box.y - held.y.begin,
                         corner.z + part->z.begin * box.z - held.z.begin};
      backend_.bias().apply(AverageBoxes{selection, first, box, static_cast<float>(1 / nodes.unit),
                                         1 / heaviest, nodes.masses.view.crop(*part),
                                         nodes.levels.view.crop(*part),
                                         nodes.weights.view.crop(*part)});
      ++part;
    });
  }

  // The share of the mask that lies on the scan's background, or on nothing positive.
  double dark_share() {
    const std::vector<float> values = sparse_sample(&Selection::in),
                             mask = sparse_sample(&Selection::mask);
    const float threshold = foreground_threshold(values) / 2;
    double inside = 0, dark = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      inside += mask[i] > 0 ? 1 : 0;
      dark += mask[i] > 0 && !(values[i] > threshold) ? 1 : 0;
    }
    return dark / std::max(inside, 30.0);
  }

 private:
  using Visit = std::function<void(const Box&, const Selection&)>;

  Cost cost(const Demand& demand) const {
    Cost all = input_.scan.cost(demand);
    for (const Source* side : {input_.mask, input_.weights})
      all = all + (side != nullptr ? side->cost(demand) : Cost{});
    const Index corrected = correction_ != nullptr ? volume_bytes(demand.block) +
                                                         FieldRenderer::work_bytes(demand.block)
                                                   : 0;
    return all.then(0, corrected + Grid<Spread>::bytes({1, demand.block.y, demand.block.z}),
                    work_.compute_ms(1e-6 * real(demand.block.voxels())));
  }

  void pull(const Demand& demand, const std::vector<Box>& boxes, const Visit& visit) {
    const auto in_side = [](const Source& side, Box box) {
      box.frame %= side.info().frames;
      return box;
    };
    input_.scan.expect(demand, boxes);
    for (Source* side : {input_.mask, input_.weights}) {
      if (side == nullptr) continue;
      std::vector<Box> own = boxes;
      for (Box& box : own) box = in_side(*side, box);
      side->expect(demand, own);
    }
    for (const Box& box : boxes) {
      const auto read = [&](Source* side) {
        return side != nullptr ? side->read(in_side(*side, box), 0) : Volume{};
      };
      const Volume scan = input_.scan.read(box, 0), mask = read(input_.mask),
                   weights = read(input_.weights);
      if (correction_ != nullptr && (!corrected_.memory || box != corrected_box_)) {
        corrected_ = {};
        corrected_ = backend_.make_volume(box.extent());
        correction_->render(FieldProduct::corrected, corrected_box_ = box, scan.view,
                            corrected_.view);
      }
      visit(box, {scan.view, mask.view, weights.view,
                  correction_ != nullptr ? corrected_.view : scan.view, least_, least_raw_,
                  least_weight_});
    }
  }

  void for_each_slab(const Visit& visit) {
    pull(slabs_, cut(whole_, slabs_.block, input_.frame), visit);
  }

  using Values = View<const float> Selection::*;

  std::vector<float> sparse_sample(Values values) {
    const Index stride = sample_stride(whole_, 1 << 13);
    std::vector<float> sample;
    for_each_slab([&](const Box& slab, const Selection& selection) {
      const Index start = (slab.z.begin * whole_.y + slab.y.begin) * whole_.x,
                  first = modulo(-start, stride);
      const Index count = ceil_div(slab.extent().voxels() - first, stride);
      if (count == 0) return;
      const Grid<float> out(backend_.memory(), {count});
      backend_.bias().apply(
          TakeSparseSample{selection.*values, first, stride, count, out.view.data});
      std::ranges::copy(backend_.to_host(out.view.data, count), std::back_inserter(sample));
    });
    return sample;
  }

  // On the host, this would take a GPU's fit a tenth longer.
  void sort_falling(std::vector<float>& values) {
    if (values.empty()) return;
    std::vector<SortKey> keys;
    keys.reserve(values.size());
    for (const float value : values) keys.push_back(best_first_key(value, keys.size()));
    const Buffer stored = backend_.to_back_end(keys);
    backend_.sort({as<SortKey>(stored), keys.size()});
    std::ranges::transform(backend_.to_host(as<SortKey>(stored), std::ssize(keys)), values.begin(),
                           score_of);
  }

  // Half of Otsu's threshold, which would cut into dark tissue and shaded parts.
  float foreground_threshold(std::vector<float> sample) {
    std::erase_if(sample, [](float value) { return !std::isfinite(value); });
    sort_falling(sample);
    const auto positive = std::ranges::count_if(sample, [](float value) { return value > 0; });
    if (positive == 0) return 0;
    const float bright = sample[positive / 100];
    for (float& value : sample) value = std::clamp(value, 0.0F, bright);
    return static_cast<float>(otsu_split(sample).threshold() / 2);
  }

  // Where a correction is large, it raises mere noise above the threshold.
  static float above_noise(const std::vector<float>& sample, float threshold) {
    std::vector<double> dark;
    std::ranges::copy_if(sample, std::back_inserter(dark),
                         [&](float value) { return value <= threshold; });
    return dark.empty()
               ? threshold
               : std::clamp(static_cast<float>(4 * median(dark)), threshold / 2, threshold);
  }

  Workspace& work_;
  Backend& backend_;
  Extent whole_;
  const FitInput& input_;
  const FieldRenderer* correction_;
  Volume corrected_;
  Box corrected_box_;
  Demand slabs_ = work_.plan(whole_, 1, std::bind_front(&Gatherer::cost, this), Cuts::slabs).demand;
  float least_ = 0, least_raw_ = 0, least_weight_ = 0;
};

}  // namespace

BiasNodes gather_nodes(Workspace& work, const FitInput& input, const FieldRenderer* correction,
                       float& noise_floor, double coarseness) {
  Backend& backend = work.backend;
  const Source* const mask = input.mask;
  Gatherer gatherer(work, input, correction, noise_floor);
  const Spread spread = gatherer.survey();
  if (spread.count == 0 && input.weights != nullptr)
    throw NothingToFit(
        std::string("its weights are 0 ") +
        (mask != nullptr ? "in all of the mask, or that is empty" : "wherever it is bright") +
        "; give ones that are above 0 in the tissue");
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
  const Vector3 spacing = spacing_of(input.scan.info().geometry);
  const double grain = size_of(spread, spacing) / grains_in_spread;
  BiasNodes nodes{.unit = spread.highest,
                  .volume = spread.count,
                  .dark_share = mask != nullptr ? gatherer.dark_share() : 0};
  Extent box, extent;
  for (int axis = 0; axis < 3; ++axis) {
    const Index length = spread.last[axis] - spread.first[axis] + 1;
    box[axis] = std::clamp<Index>(std::llround(coarseness * grain / spacing[axis]),
                                  ceil_div(length, most_nodes_along), length);
    extent[axis] = ceil_div(length, box[axis]);
    const auto side = static_cast<double>(box[axis]);
    nodes.grain[axis] = grain / spacing[axis] / side;
    if (length > 1) nodes.volume *= spacing[axis] / grain;
    nodes.to_voxels.steps[axis][axis] = side;
    nodes.to_voxels.origin[axis] = static_cast<double>(spread.first[axis]) + (side - 1) / 2;
  }
  for (Volume* volume : {&nodes.masses, &nodes.levels, &nodes.weights, &nodes.flatness})
    *volume = backend.make_volume(extent);
  gatherer.average({spread.first[0], spread.first[1], spread.first[2]}, box, spread.heaviest,
                   nodes);

  WeighFlatness flatness{
      .levels = nodes.levels.view, .weights = nodes.weights.view, .out = nodes.flatness.view};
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
