#include "cli/mask_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/blame.hpp"
#include "core/cpu/convert_pixels.hpp"
#include "core/io/slab_io.hpp"

namespace gpuimg {
namespace {

std::vector<float> read_gains(Reader& reader, const Slab& slab) {
  MemoryPool pool(0);
  const PixelBuffer stored = read_slab(reader, slab, pool);
  const Pixels& pixels = stored.pixels;
  std::vector<float> gains = channel_values<float>(pixels, 0);
  if (!std::ranges::all_of(gains, [](float gain) { return std::isfinite(gain); })) {
    throw Error("the mask holds NaN or infinity; replace those");
  }
  // Paint programs save grey as colour.
  for (Index other = 1; other < pixels.channels; ++other) {
    if (reader.info().is_alpha(other) || channel_values<float>(pixels, other) == gains) continue;
    throw Error("the mask's channels differ; save it in grey");
  }
  if (!is_float(pixels.type)) {
    const auto bits =
        static_cast<int>(8 * size_of(pixels.type)) - (is_unsigned(pixels.type) ? 0 : 1);
    const float largest = std::ldexp(1.0F, bits) - 1;
    for (float& gain : gains) gain /= largest;
  }
  return gains;
}

}  // namespace

GainMask load_mask(const std::string& path, const Warn& warn) {
  try {
    const std::shared_ptr<Reader> reader =
        open_reader(path, {}, [path, warn](const std::string& text) { warn(path + ": " + text); });
    if (reader->info().frames > 1) throw Error("a mask has one frame; save just one");
    return {path, reader->info().extent, [path, reader](const Slab& slab) {
              return blaming(path, [&] { return read_gains(*reader, slab); });
            }};
  } catch (const Error& error) {
    throw UsageError(fmt::format("--mask {}: {}", path, error.what()));
  }
}

}  // namespace gpuimg
