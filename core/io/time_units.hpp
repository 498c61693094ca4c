#pragma once

#include <cmath>
#include <optional>

#include "core/base/text.hpp"

namespace gpuimg {

// A time in a unit of ImageJ, OME or NRRD. Nothing unless it is positive and the unit is known.
inline std::optional<double> in_seconds(double time, std::string_view unit) {
  struct Unit {
    std::string_view spellings;
    double seconds, parts = 1;  // Dividing by 1000 rounds once, and multiplying by 0.001 twice.
  };
  static constexpr Unit units[]{{"|s|sec|second|seconds", 1},
                                {"ms|msec|millisecond|milliseconds", 1, 1e3},
                                {"us|usec|microsecond|\u00B5s|\u03BCs", 1, 1e6},
                                {"ns|nanosecond", 1, 1e9},
                                {"ps|picosecond", 1, 1e12},
                                {"min|minute|minutes", 60},
                                {"h|hr|hour|hours", 3600},
                                {"d|day|days", 86400}};
  if (!std::isnormal(time) || time < 0) return std::nullopt;
  for (const auto& [spellings, seconds, parts] : units) {
    if (std::ranges::count(split(spellings, "|"), unit) > 0) return time * seconds / parts;
  }
  return std::nullopt;
}

}  // namespace gpuimg
