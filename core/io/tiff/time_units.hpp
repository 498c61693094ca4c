#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "core/text.hpp"

namespace gpuimg {

// A time in one of ImageJ's or OME's units. Nothing unless it is positive and the unit is known.
inline std::optional<double> in_seconds(double time, std::string_view unit) {
  static constexpr std::pair<std::string_view, double> units[]{{"|s|sec|second|seconds", 1},
                                                               {"ms|msec", 1e-3},
                                                               {"us|usec|\u00B5s|\u03BCs", 1e-6},
                                                               {"ns", 1e-9},
                                                               {"ps", 1e-12},
                                                               {"min|minute|minutes", 60},
                                                               {"h|hr|hour|hours", 3600},
                                                               {"d|day|days", 86400}};
  if (!std::isfinite(time) || time <= 0) return std::nullopt;
  for (const auto& [spellings, seconds] : units) {
    if (std::ranges::count(split(spellings, "|"), unit) > 0) return time * seconds;
  }
  return std::nullopt;
}

}  // namespace gpuimg
