#include "core/ops/bias/biascorrect.hpp"

#include <string>
#include <vector>

#include "core/flow/adaptors.hpp"
#include "core/ops/bias/field_renderer.hpp"
#include "core/ops/bias/fit.hpp"

namespace gpuimg {
namespace {

constexpr int default_degree = 3;
// In a plane or a thin slab, nearby pairs say too little, and the polynomial measures better.
constexpr double thin_volume = 40'000;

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

class Correction final : public LocalFilter {
 public:
  Correction(const BiasOptions& options, const Step& step) : LocalFilter(step), options_(options) {
    if (!step.model) input_ = &first_frame_.emplace(step.work, step.input);
  }

  void prepare() override {
    const Index planes = step_.per_plane ? info_.extent.z : 1;
    if (step_.model) models_.assign(planes, *step_.model);
    if (first_frame_) fit_planes(*first_frame_, planes);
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

  void fit_planes(KeptFrame& first_frame, Index planes) {
    Workspace& work = step_.work;
    first_frame.keep();
    Images scans(work, first_frame, step_.per_plane, 1);
    std::optional<Images> masks;
    if (step_.mask != nullptr) masks.emplace(work, *step_.mask, step_.per_plane, 1);
    for (Index plane = 0; plane < planes; ++plane) {
      BiasFit fit;
      step_.compute([&] { fit = fit_to(scans, masks ? &*masks : nullptr, plane); });
      if (!fit.converged)
        step_.warn("the fit did not settle; look at --preview, and check the mask");
      if (!step_.per_plane) fit.model.grid = {info_.extent, info_.geometry};
      models_.push_back(fit.model);
      if (plane > 0) continue;
      results_ = {{"model", std::string(model_names[fit.model.smooth ? 0 : 1])},
                  {"iterations", fit.iterations},
                  {"converged", fit.converged},
                  {"criterion_before", fit.criterion_before},
                  {"criterion_after", fit.criterion_after}};
    }
    scans.expect({}, {});
    if (masks) masks->expect({}, {});
  }

  BiasFit fit_to(Source& scans, Source* masks, Index plane) {
    try {
      const BiasNodes nodes = gather_nodes(step_.work, scans, masks, plane);
      const bool is_smooth =
          options_.model ? options_.model == ModelKind::smooth : nodes.volume >= thin_volume;
      return is_smooth ? fit_smooth(backend_, nodes)
                       : fit_polynomial(backend_, nodes, step_.frame_extent(), options_.degree,
                                        options_.add_degree);
    } catch (const NothingToFit&) {
      if (step_.frame_extent() == info_.extent) throw;
      step_.warn("some planes have nothing to fit a field to, and are left as they are");
      return {.converged = true};
    }
  }

  const BiasOptions& options_;
  std::optional<KeptFrame> first_frame_;
  std::vector<BiasModel> models_;
  Renderers renderers_;
  Facts results_;
};

class Biascorrect final : public Operation {
 public:
  explicit Biascorrect(const BiasOptions& options) : options_(options) {}

  Facts parameters() const override {
    if (!options_.model) return {{"model", std::string("auto")}};
    if (options_.model == ModelKind::smooth) return {{"model", std::string("smooth")}};
    return {{"model", std::string("polynomial")},
            {"degree", Index{options_.degree}},
            {"add_degree", Index{options_.add_degree}}};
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
