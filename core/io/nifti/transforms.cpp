#include "core/io/nifti/transforms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace gpuimg {
namespace {

using Affine = nifti_dmat44;

constexpr std::array<std::string_view, 4> space_units{"", "m", "mm", "um"};  // By their codes.

// pixdim has no way to say "unknown" that other programs accept, so the description says it.
constexpr std::string_view unknown_spacing_note = "gpuimg: no spacing along ";

std::string_view axes_with_unknown_spacing(const nifti_2_header& header) {
  const std::string_view text(header.descrip, strnlen(header.descrip, sizeof header.descrip));
  return text.starts_with(unknown_spacing_note) ? text.substr(unknown_spacing_note.size()) : "";
}

double step_of(const nifti_2_header& header, int axis) {
  const double step = std::abs(header.pixdim[axis + 1]);
  return std::isnormal(step) ? step : 1;
}

Affine sform_of(const nifti_2_header& header) {
  Affine form{};
  for (int j = 0; j < 4; ++j) {
    form.m[0][j] = header.srow_x[j];
    form.m[1][j] = header.srow_y[j];
    form.m[2][j] = header.srow_z[j];
  }
  form.m[3][3] = 1;
  return form;
}

void set_sform(const Affine& form, nifti_2_header& header) {
  for (int j = 0; j < 4; ++j) {
    header.srow_x[j] = form.m[0][j];
    header.srow_y[j] = form.m[1][j];
    header.srow_z[j] = form.m[2][j];
  }
}

Affine qform_of(const nifti_2_header& header) {
  return nifti_quatern_to_dmat44(header.quatern_b, header.quatern_c, header.quatern_d,
                                 header.qoffset_x, header.qoffset_y, header.qoffset_z,
                                 step_of(header, 0), step_of(header, 1), step_of(header, 2),
                                 header.pixdim[0] < 0 ? -1 : 1);
}

Affine affine_of(const Geometry& geometry) {
  Affine form{};
  for (int i = 0; i < 3; ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      form.m[i][axis] =
          geometry.directions.value_or(unturned)[axis][i] * geometry.spacing[axis].value_or(1);
    }
    form.m[i][3] = geometry.origin.value_or(Vector3{})[i];
  }
  form.m[3][3] = 1;
  return form;
}

Vector3 place_of(const Affine& form, const Vector3& voxel) {
  Vector3 place{};
  for (int i = 0; i < 3; ++i) {
    place[i] = form.m[i][3];
    for (int j = 0; j < 3; ++j) place[i] += form.m[i][j] * voxel[j];
  }
  return place;
}

bool is_orthogonal(const Directions& axes) {
  for (int a = 0; a < 3; ++a) {
    const Vector3 &u = axes[a], &v = axes[(a + 1) % 3];
    if (std::abs(u[0] * v[0] + u[1] * v[1] + u[2] * v[2]) > 1e-4) return false;
  }
  return true;
}

std::optional<double> frame_seconds_of(const nifti_2_header& header) {
  const int unit = XYZT_TO_TIME(header.xyzt_units);
  const double per_second = unit == NIFTI_UNITS_SEC    ? 1
                            : unit == NIFTI_UNITS_MSEC ? 1e3
                            : unit == NIFTI_UNITS_USEC ? 1e6
                                                       : 0;
  const double step = header.pixdim[4];
  if (header.dim[0] < 4 || header.dim[4] < 2 || per_second == 0 || !(step > 0)) return std::nullopt;
  return step / per_second;
}

int code_of_space_unit(std::string_view unit) {
  return static_cast<int>(std::ranges::find(space_units, unit) - space_units.begin());
}

Geometry in_nifti_unit(const Geometry& geometry, const Warn& warn) {
  if (std::ranges::count(space_units, geometry.unit) > 0) return geometry;
  const bool is_large = geometry.unit == "cm" || geometry.unit == "inch";
  if (auto converted = geometry.in_unit(is_large ? "mm" : "um")) return *converted;
  warn(fmt::format("NIfTI has no unit \"{}\", so the spacing is written with none", geometry.unit));
  Geometry bare = geometry;
  bare.unit.clear();
  return bare;
}

}  // namespace

Geometry nifti_geometry(const nifti_2_header& header, const Warn& warn) {
  Geometry geometry{.frame_seconds = frame_seconds_of(header)};
  if (const std::size_t unit = XYZT_TO_SPACE(header.xyzt_units); unit < space_units.size()) {
    geometry.unit = space_units[unit];
  }
  for (int axis = 0; axis < std::min<Index>(3, Index{header.dim[0]}); ++axis) {
    const bool unknown = std::ranges::count(axes_with_unknown_spacing(header), "xyz"[axis]) > 0 &&
                         header.pixdim[axis + 1] == 1;
    if (!unknown && std::isnormal(header.pixdim[axis + 1])) {
      geometry.spacing[axis] = step_of(header, axis);
    }
  }
  if (header.sform_code <= 0 && header.qform_code <= 0) return geometry;

  const Affine form = header.sform_code > 0 ? sform_of(header) : qform_of(header);
  Directions directions = unturned;
  Vector3 lengths{};
  bool disagrees = false;
  for (int axis = 0; axis < 3; ++axis) {
    const double length = lengths[axis] =
        std::hypot(form.m[0][axis], form.m[1][axis], form.m[2][axis]);
    if (!std::isnormal(length)) continue;
    for (int i = 0; i < 3; ++i) directions[axis][i] = form.m[i][axis] / length + 0;  // Never −0.
    disagrees |= std::abs(length / geometry.spacing[axis].value_or(length) - 1) > 1e-3;
  }
  if (disagrees) {
    warn(
        fmt::format("the sform's voxel size ({:g}, {:g}, {:g}) disagrees with pixdim; the spacing "
                    "is taken from "
                    "pixdim, and a NIfTI output keeps both",
                    lengths[0], lengths[1], lengths[2]));
  }
  geometry.directions = directions;
  if (const Vector3 origin = place_of(form, {}); std::isfinite(origin[0] + origin[1] + origin[2])) {
    geometry.origin = origin;
  }
  geometry.world = World::ras;
  return geometry;
}

void set_nifti_geometry(const Geometry& given, nifti_2_header& header, const Warn& warn) {
  const Geometry geometry = in_nifti_unit(given, warn).in_world(World::ras);
  std::ranges::fill_n(header.descrip, sizeof header.descrip, 0);
  std::string unknown;
  for (int i = 0; i < 8; ++i) header.pixdim[i] = 1;
  for (int axis = 0; axis < 3; ++axis) {
    header.pixdim[axis + 1] = geometry.spacing[axis].value_or(1);
    if (!geometry.spacing[axis] && axis < header.dim[0]) unknown += "xyz"[axis];
  }
  if (!unknown.empty()) {
    (std::string(unknown_spacing_note) + unknown).copy(header.descrip, sizeof header.descrip);
  }
  header.xyzt_units = code_of_space_unit(geometry.unit);
  if (geometry.frame_seconds) {
    header.pixdim[4] = *geometry.frame_seconds;
    header.xyzt_units |= NIFTI_UNITS_SEC;
  }
  if (!geometry.origin && !geometry.directions) return;

  const Affine form = affine_of(geometry);
  set_sform(form, header);
  header.sform_code = NIFTI_XFORM_SCANNER_ANAT;
  if (!is_orthogonal(geometry.directions.value_or(unturned))) return;  // A qform has no shear.
  std::array<double, 10> q{};
  nifti_dmat44_to_quatern(form, q.data(), &q[1], &q[2], &q[3], &q[4], &q[5], &q[6], &q[7], &q[8],
                          &q[9]);
  header.quatern_b = q[0], header.quatern_c = q[1], header.quatern_d = q[2];
  header.qoffset_x = q[3], header.qoffset_y = q[4], header.qoffset_z = q[5];
  header.pixdim[0] = q[9];
  header.qform_code = NIFTI_XFORM_SCANNER_ANAT;
}

void update_nifti_geometry(const Geometry& given, nifti_2_header& header, const Warn& warn) {
  Geometry old = nifti_geometry(header, [](const std::string&) {});
  const std::optional<Geometry> in_old_unit = given.in_unit(old.unit);
  const Geometry geometry = in_old_unit ? *in_old_unit : in_nifti_unit(given, warn);
  if (!in_old_unit) {
    header.xyzt_units = XYZT_TO_TIME(header.xyzt_units) | code_of_space_unit(geometry.unit);
  }
  if (!axes_with_unknown_spacing(header).empty() &&
      std::ranges::count(geometry.spacing, std::optional<double>()) == 0) {
    std::ranges::fill_n(header.descrip, sizeof header.descrip, 0);
  }
  Affine sform = sform_of(header);
  for (int axis = 0; axis < 3; ++axis) {
    const auto& step = geometry.spacing[axis];
    if (!step || step == old.spacing[axis]) continue;
    // By the column's own length, so that --spacing mends an sform that disagreed with pixdim.
    const double length = std::hypot(sform.m[0][axis], sform.m[1][axis], sform.m[2][axis]);
    for (int i = 0; i < 3 && length > 0; ++i) sform.m[i][axis] *= *step / length;
    header.pixdim[axis + 1] = *step;
    header.dim[0] = std::max<Index>(Index{header.dim[0]}, axis + 1);
    old.spacing[axis] = step;
  }
  if (geometry.origin && geometry.origin != old.origin) {
    if (header.sform_code <= 0 && header.qform_code <= 0) {
      sform = affine_of(old);
      header.sform_code = NIFTI_XFORM_ALIGNED_ANAT;
    }
    const Vector3 voxel = place_of(nifti_dmat44_inverse(affine_of(old)), *geometry.origin);
    const Vector3 by_sform = place_of(sform, voxel), by_qform = place_of(qform_of(header), voxel);
    for (int i = 0; i < 3; ++i) sform.m[i][3] = by_sform[i];
    if (header.qform_code > 0) {
      header.qoffset_x = by_qform[0], header.qoffset_y = by_qform[1],
      header.qoffset_z = by_qform[2];
    }
  }
  if (header.sform_code > 0) set_sform(sform, header);
}

}  // namespace gpuimg
