#include "core/ops/biascorrect.hpp"

#include "core/ops/bias_fit.hpp"
#include "core/ops/field_renderer.hpp"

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

}  // namespace

void BiasOptions::validate() const {
  if (model == ModelKind::smooth && degree + add_degree > 0) {
    throw UsageError("a degree belongs to --model polynomial; leave out the one or the other");
  }
}

Corrector::Corrector(const BiasOptions& options) : options_(options) {
  options.validate();
  if (options.degree + options.add_degree > 0) {
    options_.model = ModelKind::polynomial;
  } else {
    options_.degree = default_degree;
  }
}

Facts Corrector::parameters() const {
  if (!options_.model) return {{"model", std::string("auto")}};
  if (options_.model == ModelKind::smooth) return {{"model", std::string("smooth")}};
  return {{"model", std::string("polynomial")},
          {"degree", Index{options_.degree}},
          {"add_degree", Index{options_.add_degree}}};
}

double Corrector::estimated_ms(const Subject& subject, Index /*channels*/, Backend& /*cpu*/) const {
  return 200 / static_cast<double>(subject.image.frames) +
         8e-6 * static_cast<double>(subject.image.extent.voxels());
}

BiasModel Corrector::fit(const Subject& subject, Backend& backend, Frame& scan, Frame* mask,
                         Facts& results) const {
  BiasFit fit;
  try {
    const BiasNodes nodes = gather_nodes(backend, subject, scan, mask);
    const bool is_smooth =
        options_.model ? options_.model == ModelKind::smooth : nodes.volume >= thin_volume;
    fit = is_smooth ? fit_smooth(backend, nodes)
                    : fit_polynomial(backend, nodes, subject.frame_extent(), options_.degree,
                                     options_.add_degree);
  } catch (const NothingToFit&) {
    if (subject.frame_extent() == subject.image.extent) throw;
    subject.warn("some planes have nothing to fit a field to, and are left as they are");
    fit.converged = true;
  }
  if (mask != nullptr) mask->unload();
  if (!fit.converged) subject.warn("the fit did not settle; look at --preview, and check the mask");
  results = {{"model", std::string(model_names[fit.model.smooth ? 0 : 1])},
             {"iterations", fit.iterations},
             {"converged", fit.converged},
             {"criterion_before", fit.criterion_before},
             {"criterion_after", fit.criterion_after}};
  if (!subject.per_plane) fit.model.grid = {subject.frame_extent(), subject.image.geometry};
  return fit.model;
}

void Corrector::apply(const BiasModel& model, const Subject& subject, Backend& backend,
                      Frame& scan) {
  const Extent whole = subject.frame_extent();
  const FieldRenderer renderer(backend, model, model.grid ? model.grid->extent : whole,
                               model.grid ? map_to_model(*model.grid, subject) : VoxelMap{});
  const auto cost = [&](Extent slab) {
    return scan.load_bytes(slab) + volume_bytes(slab) + FieldRenderer::work_bytes(slab);
  };
  for (const Slab& slab : scan.cut(whole, cost)) {
    const View<const float> in = scan.load(slab);
    const Volume out = backend.make_volume(in.extent);
    renderer.render(FieldProduct::corrected, slab, in, out.view);
    if (scan.wants(corrected_scan)) scan.deliver(corrected_scan, slab, out.view);
    if (!scan.wants(bias_field)) continue;
    renderer.render(FieldProduct::field, slab, in, out.view);
    scan.deliver(bias_field, slab, out.view);
  }
}

}  // namespace gpuimg
