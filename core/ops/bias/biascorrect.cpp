#include "core/ops/bias/biascorrect.hpp"

#include <fmt/ranges.h>

#include <numeric>
#include <string>
#include <vector>

#include "core/flow/adaptors.hpp"
#include "core/ops/bias/field_renderer.hpp"
#include "core/ops/bias/fit.hpp"
#include "core/ops/bias/fit_check.hpp"

namespace gpuimg {
namespace {

constexpr int default_degree = 3;
// In a plane or a thin slab, nearby pairs say too little, and the polynomial measures better. A
// mask takes away the tissue that ties a slab's parts together.
constexpr double thin_volume = 15'000, thin_masked_volume = 40'000;
// With no mask, rough fits on coarser nodes come first.
constexpr int rough_fits = 2;
constexpr double rough_coarseness = 1.7;

VoxelMap map_to_model(const VoxelGrid& model, const Subject& subject) {
  const Extent extent = subject.frame_extent();
  const auto by_geometry = map_between(subject.image.geometry, model.geometry);
  VoxelMap map = by_geometry.value_or(VoxelMap{});
  Vector3 middle{};
  for (int axis = 0; axis < 3; ++axis) {
    middle[axis] = static_cast<double>(extent[axis] - 1) / 2;
    if (by_geometry) continue;
    map.steps[axis][axis] =
        static_cast<double>(model.extent[axis]) / static_cast<double>(extent[axis]);
    map.origin[axis] = (map.steps[axis][axis] - 1) / 2;
  }
  if (!by_geometry && extent != model.extent) {
    subject.warn(
        "it or the model has no spacing, so both are taken to cover the same field of view");
  }
  for (int axis = 0; axis < 3; ++axis) {
    const double place = map(middle)[axis];
    if (place > -1 && place < static_cast<double>(model.extent[axis])) continue;
    subject.warn(
        "its middle lies outside the scan that the model was fitted to; check that they belong "
        "together");
  }
  return map;
}

// One for the frame, or with --per-plane one for each plane.
using Renderers = std::vector<FieldRenderer>;

void render(const Renderers& renderers, FieldProduct product, const Box& box, View<const float> in,
            View<float> out) {
  if (renderers.size() == 1) return renderers.front().render(product, box, in, out);
  for (Index z = 0; z < box.z.size(); ++z) {
    renderers[box.z.begin + z].render(product, {box.x, box.y, {0, 1}}, in.planes({z, z + 1}),
                                      out.planes({z, z + 1}));
  }
}

class FieldImage final : public Source {
 public:
  FieldImage(const Step& step, const Renderers& renderers)
      : Source(step.image), backend_(step.work.backend), renderers_(renderers) {
    info_.frames = 1;
  }

  Cost cost(const Demand& demand) const override {
    return Cost{}.then(volume_bytes(demand.block), FieldRenderer::work_bytes(demand.block), 0);
  }
  void expect(const Demand& /*demand*/, std::vector<Box> /*boxes*/) override {}

  Volume read(const Box& box, Index /*channel*/) override {
    Volume field = backend_.make_volume(box.extent());
    render(renderers_, FieldProduct::field, box, field.view, field.view);
    return field;
  }

 private:
  Backend& backend_;
  const Renderers& renderers_;
};

// The sum of some frames of a grey source.
class FrameSum final : public Source {
 public:
  FrameSum(const Step& step, const std::vector<Index>& wanted)
      : Source(step.image), step_(step), frames_(wanted) {
    const Range seen = Range{0, info_.frames}.moved_by(info_.skipped_frames);
    for (Index& frame : frames_) {
      if (!seen.holds(frame))
        throw Error(fmt::format(
            "--fit-frames names frame {}, but its frames are {} to {}; give some of those", frame,
            seen.begin, seen.end - 1));
      frame -= seen.begin;
    }
    if (wanted.empty()) frames_.resize(info_.frames);
    if (wanted.empty()) std::iota(frames_.begin(), frames_.end(), 0);
    info_.frames = 1;
  }

  Index count() const { return std::ssize(frames_); }

  Cost cost(const Demand& demand) const override {
    const Index bytes = volume_bytes(demand.block);
    Cost cost = step_.input.cost(demand).then(
        bytes, 0, step_.work.compute_ms(1e-6 * real(demand.block.voxels() * count())));
    cost.peak += bytes;
    return cost;
  }
  void expect(const Demand& demand, std::vector<Box> boxes) override {
    std::vector<Box> all;
    for (const Box& box : boxes) {
      for (const Index frame : frames_) all.push_back(box.one_frame(frame));
    }
    step_.input.expect(demand, std::move(all));
  }
  Volume read(const Box& box, Index channel) override {
    Backend& backend = step_.work.backend;
    Volume sum = backend.make_volume(box.extent());
    for (const Index frame : frames_)
      backend.combine(frame == frames_.front() ? Combine::copy : Combine::add,
                      step_.input.read(box.one_frame(frame), channel).view, sum.view);
    return sum;
  }

 private:
  const Step& step_;
  std::vector<Index> frames_;
};

class Correction final : public LocalFilter {
 public:
  Correction(const BiasOptions& options, const Step& step) : LocalFilter(step), options_(options) {
    if (options.fit_frames) sum_.emplace(step, *options.fit_frames);
    if (!step.model) fitted_.emplace(step.work, sum_ ? *sum_ : step.input);
    if (fitted_ && !sum_) input_ = &*fitted_;
  }

  void prepare() override {
    const Index planes = step_.per_plane ? info_.extent.z : 1;
    if (step_.model) models_.assign(planes, *step_.model);
    if (fitted_) fit_planes(*fitted_, planes);
    if (sum_) fitted_.reset();
    for (const BiasModel& model : models_) {
      renderers_.emplace_back(backend_, model,
                              model.grid ? model.grid->extent : step_.frame_extent(),
                              model.grid ? map_to_model(*model.grid, step_) : VoxelMap{});
    }
  }

  ResultKind kind() const override { return ResultKind::fractional; }
  // Back ends round differently, and a fit magnifies that.
  ErrorBound bound(const ErrorBound& input) const override {
    return {input.peak, input.error + 0.005 * input.peak, 0.005};
  }
  Facts results() const override { return results_; }
  const BiasModel* model() const override { return &models_.front(); }
  std::unique_ptr<Source> side_image(const Side& /*side*/, float /*white*/) override {
    return std::make_unique<FieldImage>(step_, renderers_);
  }

 private:
  Index work_bytes(Extent /*in*/, Extent out) const override {
    return FieldRenderer::work_bytes(out);
  }

  double estimated_ms(Extent out) const override {
    constexpr double fit_ms = 200;
    return step_.work.compute_ms(real(out.voxels()) *
                                 (8e-6 + fit_ms / real(info_.extent.voxels() * info_.frames)));
  }

  void run(const Placement& place, View<const float> in, View<float> out) override {
    render(renderers_, FieldProduct::corrected, place.output, in, out);
  }

  void fit_planes(KeptFrame& frame, Index planes) {
    Workspace& work = step_.work;
    frame.keep();
    Images scans(work, frame, step_.per_plane, 1);
    std::optional<Images> masks, weights;
    if (step_.mask != nullptr) masks.emplace(work, *step_.mask, step_.per_plane, 1);
    if (step_.weights != nullptr) weights.emplace(work, *step_.weights, step_.per_plane, 1);
    for (Index plane = 0; plane < planes; ++plane) {
      BiasFit fit;
      FitCheck check;
      const Index empty = empty_planes_;
      step_.compute([&] {
        empty_planes_ = empty;
        fit =
            fit_to({scans, masks ? &*masks : nullptr, weights ? &*weights : nullptr, plane}, check);
      });
      const std::string doubt = fit.converged ? check.doubt() : "the fit did not settle";
      if (!doubt.empty())
        step_.warn(fmt::format("{}; look at its --preview, and {} or a higher --stiffness", doubt,
                               masks ? "try another --mask" : "give a --mask"));
      if (!step_.per_plane) fit.model.grid = {info_.extent, info_.geometry};
      models_.push_back(fit.model);
      if (plane > 0) continue;
      results_ = {{"model", std::string(model_names[fit.model.smooth ? 0 : 1])},
                  {"iterations", fit.iterations},
                  {"converged", fit.converged},
                  {"criterion_before", fit.criterion_before},
                  {"criterion_after", fit.criterion_after},
                  {"field_low", check.field_low},
                  {"field_high", check.field_high},
                  {"evenness_gain", check.evenness_gain}};
    }
    // A mask is meant to leave planes out.
    if (empty_planes_ > 0 && !masks && !weights)
      step_.warn("some planes have nothing to fit a field to, and are left as they are");
    scans.expect({}, {});
    if (masks) masks->expect({}, {});
    if (weights) weights->expect({}, {});
  }

  // A threshold loses the dark side of a strong field, so the foreground is found again in the
  // corrected scan.
  BiasFit fit_to(const FitInput& input, FitCheck& check) {
    const Extent extent = step_.frame_extent();
    const double stiffness = options_.stiffness.value_or(1);
    try {
      BiasFit fit;
      std::optional<FieldRenderer> correction;
      float noise_floor = 0;
      for (int left = input.mask != nullptr ? 0 : rough_fits;; --left) {
        BiasNodes nodes = gather_nodes(step_.work, input, correction ? &*correction : nullptr,
                                       noise_floor, left > 0 ? rough_coarseness : 1);
        if (sum_) nodes.unit /= real(sum_->count());
        const bool is_smooth =
            options_.model
                ? options_.model == ModelKind::smooth
                : nodes.volume >= (input.mask != nullptr ? thin_masked_volume : thin_volume);
        const Index earlier = fit.iterations;
        fit = is_smooth ? fit_smooth(backend_, nodes, stiffness,
                                     fit.model.smooth ? &fit.model : nullptr, left > 0)
                        : fit_polynomial(backend_, nodes, extent, options_.degree,
                                         options_.add_degree, stiffness);
        fit.iterations += earlier;
        if (left == 0) {
          check = {backend_, nodes, fit.model, extent};
          return fit;
        }
        BiasModel factor = fit.model;
        factor.additive.reset();
        correction.emplace(backend_, factor, extent, VoxelMap{});
      }
    } catch (const NothingToFit&) {
      if (++empty_planes_ == info_.extent.z / extent.z) throw;
      return {.converged = true};
    }
  }

  const BiasOptions& options_;
  std::optional<FrameSum> sum_;
  std::optional<KeptFrame> fitted_;
  std::vector<BiasModel> models_;
  Renderers renderers_;
  Facts results_;
  Index empty_planes_ = 0;
};

class Biascorrect final : public Operation {
 public:
  explicit Biascorrect(const BiasOptions& options) : options_(options) {}

  Facts parameters() const override {
    Facts facts{
        {"model",
         std::string(options_.model ? model_names[static_cast<int>(*options_.model)] : "auto")}};
    if (options_.model == ModelKind::polynomial)
      facts.insert(facts.end(), {{"degree", Index{options_.degree}},
                                 {"add_degree", Index{options_.add_degree}}});
    facts.emplace_back("stiffness", options_.stiffness.value_or(1));
    if (const auto& frames = options_.fit_frames)
      facts.emplace_back("fit_frames",
                         frames->empty() ? "all" : fmt::format("{}", fmt::join(*frames, ",")));
    return facts;
  }

  Traits traits() const override {
    return {.takes_grey = true, .shown = {Side::field}, .fits_to_frame = true};
  }
  std::unique_ptr<Stage> attach(const Step& step) const override {
    return std::make_unique<Correction>(options_, step);
  }

 private:
  BiasOptions options_;
};

}  // namespace

void BiasOptions::validate() const {
  if (const double given = stiffness.value_or(1); !(given >= 1e-3 && given <= 1e6))
    throw UsageError(
        fmt::format("--stiffness is {}; give a factor from 0.001 to 1000000, such as 10", given));
  if (model == ModelKind::smooth && degree + add_degree > 0) {
    throw UsageError("a degree belongs to --model polynomial; leave out the one or the other");
  }
}

std::unique_ptr<Operation> make_biascorrect(BiasOptions options) {
  options.validate();
  if (options.degree + options.add_degree > 0) {
    options.model = ModelKind::polynomial;
  } else {
    options.degree = default_degree;
  }
  return std::make_unique<Biascorrect>(options);
}

}  // namespace gpuimg
