#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "cli/log.hpp"
#include "core/base/text.hpp"
#include "core/cpu/convert_pixels.hpp"
#include "core/io/box_io.hpp"
#include "core/ops/fourier/fft_filter.hpp"

namespace gpuimg {
namespace {

std::vector<float> read_gains(Reader& reader, const Box& box) {
  MemoryPool pool(0);
  const PixelBuffer stored = read_box(reader, box, pool);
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
    return [this, reader](const Box& box) {
      return blaming(path_, [&] { return read_gains(*reader, box); });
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

GainMask load_mask(const std::string& path, const Warn& warn) {
  try {
    const auto file = std::make_shared<MaskFile>(path, warn);
    return {path, file->extent(), [file] { return file->open(); }};
  } catch (const Error& error) {
    throw UsageError(fmt::format("--mask {}: {}", path, error.what()));
  }
}

Notch parse_notch(const std::string& text) {
  const auto number = [](std::string_view field) {
    const auto value = parse_number<double>(trim(field));
    if (!value) throw UsageError("write it like 40,-12:3, as KX,KY[,KZ]:W");
    return *value;
  };
  const auto parts = split(text, ":");
  const auto centre = split(parts[0], ",");
  const bool well_formed = parts.size() == 2 && (centre.size() == 2 || centre.size() == 3);
  Notch notch{.width = number(well_formed ? parts[1] : "")};
  for (std::size_t axis = 0; axis < centre.size(); ++axis)
    notch.centre[axis] = number(centre[axis]);
  return notch;
}

Stripes parse_stripes(const std::string& text) {
  const auto parts = split(text, ":");
  const auto degrees = parse_number<double>(trim(parts[0]));
  const auto width = parts.size() > 1 ? parse_number<double>(trim(parts[1])) : Stripes{}.width;
  if (!degrees || !width || parts.size() > 2)
    throw UsageError("write it like 0, 90 or 90:4, as DEGREES[:W]");
  return {*degrees, *width};
}

void warn_of_likely_slips(const FftFilterOptions& filter) {
  if (filter.order != FftFilterOptions{}.order && filter.profile != Profile::butterworth) {
    log_warning("--order changes nothing without --profile butterworth");
  }
  for (const auto& width : {filter.lowpass, filter.highpass}) {
    if (width && (filter.unit == FrequencyUnit::cycles
                      ? *width > 1
                      : filter.unit == FrequencyUnit::pixels && *width < 1)) {
      log_warning(
          "a width lies far beyond the highest frequency, which is 0.5 cycles or 2 pixels; check "
          "--unit");
    }
  }
}

struct FftFilterArguments {
  FftFilterOptions filter;
  std::string mask, spectrum, saved_mask;
};

}  // namespace

OperationFactory define_fft_filter(Options& options) {
  auto given = std::make_shared<FftFilterArguments>();
  FftFilterOptions& filter = given->filter;
  options.number("--lowpass", filter.lowpass,
                 "Keep frequencies below this, in the unit that --unit names (default: off, but 11 "
                 "with no filter at all)");
  options.number("--highpass", filter.highpass,
                 "Keep frequencies above this, in the unit that --unit names; with --lowpass, a "
                 "band (default: off)");
  options.flag("--stop", filter.stop, "Remove the band instead");
  options.repeated(
      "--notch", "KX,KY[,KZ]:W",
      [&filter](const std::string& text) { filter.notches.push_back(parse_notch(text)); },
      "Remove a frequency and its mirror image, within a width W, all in cycles across the image; "
      "may be given several times (default: none)");
  options.parsed(
      "--stripes", "DEGREES[:W]",
      [&filter](const std::string& text) { filter.stripes = parse_stripes(text); },
      "Remove stripes from each plane: 0 run along x, and 90 along y. A larger W than 2.5 takes "
      "shorter ones too (default: none)");
  options.text("--mask", "FILE", given->mask,
               "Multiply by these gains: an image of the input's shape, with zero frequency in its "
               "middle, at n / 2");
  options.choice("--profile", filter.profile, profile_names, "How a filter falls off");
  options.integer("--order", filter.order, 1, 64,
                  "The Butterworth profile's order; higher is steeper");
  options.choice("--unit", filter.unit, unit_names,
                 "For --lowpass and --highpass: cycles across the image, cycles per pixel, or a "
                 "wavelength in pixels");
  options.flag("--pad", filter.pad, "Mirror the edges, so that they do not wrap round");
  options.flag("--keep-mean", filter.keep_mean,
               "Keep the mean brightness, which a high-pass removes");
  options.number(
      "--fill", filter.fill,
      "Replace NaN and infinity with this, in the file's units (default: they are refused)");
  options.text("--spectrum", "FILE", given->spectrum,
               "Write the centred amplitude spectrum; log-scaled where the format has no floats");
  options.text("--save-mask", "FILE", given->saved_mask, "Write the gains, as --mask reads them");
  return [given](const StepRequest& step) {
    warn_of_likely_slips(given->filter);
    // It comes to the same, and needs no transform along z.
    if (given->filter.stripes && !given->filter.has_band_notch_or_mask())
      step.batch.job.chain[step.number].per_plane = true;
    if (!given->mask.empty()) {
      given->filter.mask = load_mask(given->mask, log_warning);
      step.batch.other_inputs.push_back(given->mask);
    }
    step.writes(Side::spectrum, {given->spectrum, ".tif"});
    step.writes(Side::gains, {given->saved_mask, ".tif"});
    return make_fft_filter(given->filter);
  };
}

}  // namespace gpuimg
