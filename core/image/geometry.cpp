#include "core/image/geometry.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace gpuimg {
namespace {

struct Unit {
  std::string_view name;
  double picometres;  // Whole numbers, so that a ratio of two is exact to rounding.
  std::string_view spellings;
};

// The micro sign and Greek mu, in UTF-8 and Latin-1; likewise the two signs for the angstrom.
constexpr std::array<Unit, 9> units{{
    {"m", 1e12, "m|meter|metre"},
    {"cm", 1e10, "cm|centimeter|centimetre"},
    {"mm", 1e9, "mm|millimeter|millimetre"},
    {"um", 1e6, "um|micron|micrometer|micrometre|\u00B5m|\u03BCm|\xB5m"},
    {"nm", 1e3, "nm|nanometer|nanometre"},
    {"angstrom", 100, "angstrom|a|\u00C5|\u212B|\xC5"},
    {"pm", 1, "pm|picometer|picometre"},
    {"inch", 2.54e10, "inch|in|inches"},
    {"", 0, "pixel|px|voxel|none|unknown"},
}};

double picometres_in(std::string_view name) {
  const auto* const unit = std::ranges::find(units, name, &Unit::name);
  return unit == units.end() ? 0 : unit->picometres;
}

}  // namespace

std::string standard_unit(std::string_view text) {
  const std::string word = to_lower(trim(text));
  for (const Unit& unit : units) {
    for (const std::string_view spelling : split(unit.spellings, "|")) {
      if (word == spelling || (spelling.size() > 2 && word == std::string(spelling) + "s")) {
        return std::string(unit.name);
      }
    }
  }
  return std::string(trim(text));
}

void Geometry::move_origin_to(Offset voxel) {
  if (voxel == Offset{} || (!origin && !has_spacing())) return;
  const Directions axes = directions.value_or(unturned);
  Vector3 moved = origin.value_or(Vector3{});
  for (int axis = 0; axis < 3; ++axis) {
    const double distance = static_cast<double>(voxel[axis]) * spacing[axis].value_or(1);
    for (int i = 0; i < 3; ++i) moved[i] += distance * axes[axis][i];
  }
  origin = moved;
}

Geometry Geometry::in_world(World target) const {
  Geometry result = *this;
  result.world = target;
  if (world == World::unknown || target == World::unknown || world == target) return result;
  const auto mirror = [](Vector3& vector) {
    for (const int i : {0, 1}) vector[i] = 0 - vector[i];  // Unlike −x, never −0.
  };
  if (result.origin) mirror(*result.origin);
  result.directions = directions.value_or(unturned);
  std::ranges::for_each(*result.directions, mirror);
  return result;
}

std::optional<Geometry> Geometry::in_unit(const std::string& target) const {
  if (unit == target) return *this;
  const double from = picometres_in(unit), to = picometres_in(target);
  if (from == 0 || to == 0) return std::nullopt;
  Geometry result = *this;
  result.unit = target;
  for (int axis = 0; axis < 3; ++axis) {
    if (spacing[axis]) result.spacing[axis] = *spacing[axis] * from / to;
    if (origin) (*result.origin)[axis] = (*origin)[axis] * from / to;
  }
  return result;
}

}  // namespace gpuimg
