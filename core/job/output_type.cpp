#include "core/job/output_type.hpp"

#include <fmt/core.h>

#include "core/io/image_io.hpp"

namespace gpuimg {

PixelType default_output_type(const std::filesystem::path& output, PixelType input, ResultKind kind,
                              const Warn& warn) {
  const std::string extension = image_extension(output);
  if (extension == ".vol" &&
      (kind != ResultKind::unchanged || holds_all_of(PixelType::f32, input))) {
    return PixelType::f32;
  }
  if (const PixelType widest = nearest_writable_type(output, PixelType::f32);
      kind == ResultKind::fractional && is_float(widest)) {
    return widest;
  }
  if (kind == ResultKind::zero_mean) {
    const PixelType widest = nearest_writable_type(output, PixelType::f32);
    if (is_float(widest)) return widest;
    warn(fmt::format(
        "the result is signed and small, but {} has no floats, so negative values become 0 and "
        "fractions are lost; write .tif or .npy to keep them",
        extension));
    return nearest_writable_type(output, input);
  }
  const PixelType type = nearest_writable_type(output, input);
  if (!holds_all_of(type, input)) {
    warn(fmt::format(
        "{} cannot hold {}, so values are rounded and clamped to {}, not rescaled; write .tif or "
        ".npy to keep them",
        extension, name_of(input), name_of(type)));
  }
  return type;
}

void warn_of_clipping(Index clipped, Index values, PixelType type, ResultKind kind,
                      const Warn& warn) {
  // A sharpened photo always overshoots here and there; a conversion should not.
  const double share = static_cast<double>(clipped) / static_cast<double>(values);
  if (clipped == 0 || (kind != ResultKind::unchanged && share < 0.01)) return;
  warn(fmt::format(
      "{} of {} values ({:.3g}%) lie outside {} and were clipped; give --type {} and a format that "
      "holds it, such as .tif",
      clipped, values, 100 * share, name_of(type), type == PixelType::f32 ? "f64" : "f32"));
}

}  // namespace gpuimg
