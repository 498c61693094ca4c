#include "cli/mask_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>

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

// A reader has a position and buffers, so each user of the mask gets one of its own.
class MaskFile {
 public:
  MaskFile(std::string path, Warn warn) : path_(std::move(path)), warn_(std::move(warn)) {
    const auto reader = new_reader();
    if (reader->info().frames > 1) throw Error("a mask has one frame; save just one");
    extent_ = reader->info().extent;
  }

  Extent extent() const { return extent_; }

  GainMask::Read open() {
    const std::shared_ptr<Reader> reader = blaming(path_, [&] { return new_reader(); });
    if (reader->info().extent != extent_)
      throw FileError(path_, "the mask was replaced during the run; run the command again");
    return [this, reader](const Slab& slab) {
      return blaming(path_, [&] { return read_gains(*reader, slab); });
    };
  }

 private:
  std::unique_ptr<Reader> new_reader() {
    return open_reader(path_, {}, [this](const std::string& text) {
      const std::scoped_lock lock(mutex_);
      if (said_.insert(text).second) warn_(path_ + ": " + text);
    });
  }

  std::string path_;
  Warn warn_;
  Extent extent_;
  std::mutex mutex_;
  std::set<std::string> said_;
};

}  // namespace

GainMask load_mask(const std::string& path, const Warn& warn) {
  try {
    const auto file = std::make_shared<MaskFile>(path, warn);
    return {path, file->extent(), [file] { return file->open(); }};
  } catch (const Error& error) {
    throw UsageError(fmt::format("--mask {}: {}", path, error.what()));
  }
}

}  // namespace gpuimg
