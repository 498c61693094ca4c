#include "core/ops/lengths.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace gpuimg {
namespace {

constexpr double longest = 1e9;

bool is_length_unit(const std::string& unit) {
  return Geometry{.spacing = {1.0}, .unit = unit}.in_unit("m").has_value();
}

}  // namespace

Lengths Lengths::parse(std::string_view text) {
  const auto fields = split(text, ",");
  Lengths lengths;
  for (std::size_t axis = 0; axis < fields.size(); ++axis) {
    const std::string_view field = trim(fields[axis]);
    const auto digits = field.find_last_of("0123456789.") + 1;
    const auto value = parse_number<double>(field.substr(0, digits));
    const std::string unit = standard_unit(trim(field.substr(digits)));
    if (!value || axis > 2 || (!unit.empty() && !is_length_unit(unit))) {
      throw UsageError("give a length such as 5, one for each axis such as 5,5,2, or 5um");
    }
    if (!(*value >= 0 && *value <= longest)) throw UsageError("give a length from 0 to 1e9");
    // One unit at the end stands for all.
    if (!lengths.unit.empty() && unit != lengths.unit && *value != 0) {
      throw UsageError("give all axes the same unit");
    }
    lengths.values[axis] = *value;
    if (!unit.empty()) lengths.unit = unit;
  }
  if (fields.size() == 1) lengths.values.fill(lengths.values[0]);
  return lengths;
}

std::string Lengths::text() const {
  return fmt::format("{},{},{}{}", values[0], values[1], values[2], unit);
}

Vector3 Lengths::in_voxels(const Subject& subject, std::string_view option) const {
  const auto geometry = subject.image.geometry.in_unit(unit);
  Vector3 voxels{};
  for (int axis = 0; axis < 3; ++axis) {
    if (subject.frame_extent()[axis] == 1 || values[axis] == 0) continue;
    const auto spacing = unit.empty() ? 1.0 : geometry ? geometry->spacing[axis] : std::nullopt;
    if (!spacing) {
      throw Error(fmt::format(
          "{} is in {}, but the file gives no {} along {}; give it in voxels, or add --spacing "
          "with "
          "a unit, such as 0.5,0.5,2um",
          option, unit, subject.image.geometry.spacing[axis] ? "unit for its spacing" : "spacing",
          "xyz"[axis]));
    }
    voxels[axis] = std::min(values[axis] / *spacing, longest);
  }
  return voxels;
}

Offset rounded(Vector3 voxels) {
  return {std::llround(voxels[0]), std::llround(voxels[1]), std::llround(voxels[2])};
}

}  // namespace gpuimg
