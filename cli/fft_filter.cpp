#include "core/ops/fft_filter.hpp"

#include "cli/batch_command.hpp"
#include "cli/log.hpp"
#include "cli/mask_source.hpp"
#include "core/text.hpp"

namespace gpuimg {
namespace {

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

Action define_fft_filter(Options& options) {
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
  return define_batch(options, [given](BatchOptions& batch) {
    warn_of_likely_slips(given->filter);
    if (!given->mask.empty()) {
      given->filter.mask = load_mask(given->mask, log_warning);
      batch.other_inputs.push_back(given->mask);
    }
    if (!given->spectrum.empty()) batch.side_outputs["spectrum"] = {given->spectrum, ".tif"};
    if (!given->saved_mask.empty()) batch.side_outputs["mask"] = {given->saved_mask, ".tif"};
    return make_fft_filter(given->filter);
  });
}

}  // namespace gpuimg
