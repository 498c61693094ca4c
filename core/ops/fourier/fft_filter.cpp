#include "core/ops/fourier/fft_filter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/ops/fourier/design.hpp"
#include "core/ops/fourier/fourier_filter.hpp"
#include "core/ops/fourier/views.hpp"

namespace gpuimg {
namespace {

class GainFilter final : public FourierFilter {
 public:
  GainFilter(const FftFilterOptions& options, const Step& step, const FilterDesign& design)
      : FourierFilter(step, design.rows, design.gains.size),
        options_(options),
        gains_(design.gains) {}

  ResultKind kind() const override {
    const float gain = gain_at_zero();
    return std::abs(gain) < 0.01       ? ResultKind::zero_mean
           : std::abs(gain - 1) < 0.01 ? ResultKind::filtered
                                       : ResultKind::rescaled;
  }
  ErrorBound bound(const ErrorBound& input) const override {
    return input.filtered(largest_mask_gain_, options_.fill.value_or(0));
  }

  Cost cost(const Demand& demand) const override {
    const Index mask = options_.mask ? bytes_of(plan_.columns, options_.mask->extent.rows()) : 0;
    return FourierFilter::cost(demand) + Cost{.parked = mask};
  }

  Facts results() const override {
    return {{"transform_shape", to_string(transform_)},
            {"columns", plan_.columns},
            {"method", std::string(plan_.columns < plan_.frequencies() ? "pruned" : "full")}};
  }

  std::unique_ptr<Source> side_image(const Side& side, float white) override {
    return side.kind == Side::spectrum ? make_spectrum(options_, step_, white)
                                       : make_gains(options_, step_, white);
  }

 private:
  float gain_at_zero() const {
    float mask = 1;
    if (options_.mask) {
      const Extent n = options_.mask->extent;
      mask = options_.mask->open()(Box::whole({n.x}).moved_by({0, n.y / 2, n.z / 2})).at(n.x / 2);
    }
    return with_profile(gains_.profile,
                        [&](auto shape) { return real_gain<shape()>(gains_, {}, mask, mask); });
  }

  Index block_bytes(Index columns, Index planes) const override {
    const Index mask_rows =
        options_.mask ? transform_.y * std::min(planes, options_.mask->extent.z) : 0;
    return FourierFilter::block_bytes(columns, planes) + bytes_of(columns, mask_rows);
  }

  bool takes_frames() const override { return true; }

  void process(const ColumnBlock& block, Index /*channel*/) override {
    backend_.fourier().filter_columns(block, gains_, options_.mask ? mask_for(block) : MaskBlock{});
    if (block.columns.size() < plan_.columns) mask_block_.reset();
  }

  void emit(const Box& /*rows*/, Index /*channel*/, View<const float> in, const Frequency* columns,
            View<float> out) override {
    rows_->inverse(in, columns, out);
  }

  // Stays in the back end for the next channel and frame.
  MaskBlock mask_for(const ColumnBlock& block) {
    const Extent n = options_.mask->extent;
    const Range planes = n.z > 1 ? block.planes : Range{0, 1};
    if (!mask_store_) store_mask();
    if (!mask_block_ || planes != mask_planes_) {
      mask_block_.reset();
      mask_block_ = backend_.memory().allocate(bytes_of(block.columns.size(), planes.size() * n.y));
      mask_store_->load(block.columns, {{}, {0, n.y}, planes}, as<Frequency>(mask_block_));
      mask_planes_ = planes;
    }
    return {as<Frequency>(mask_block_), planes.size()};
  }

  void store_mask() {
    const Extent n = options_.mask->extent;
    mask_store_.emplace(step_.work, plan_.columns, n);
    const GainMask::Read read = options_.mask->open();
    for (const Box& slab : cut(n, slab_of(n, 1 << 20))) {
      const std::vector<float> gains = read(slab);
      std::vector<Frequency> pairs;
      for (Index k = 0; k < plan_.columns; ++k) {
        for (Index row = 0; row < slab.extent().rows(); ++row) {
          pairs.push_back({gains[row * n.x + centred_place(k, n.x)],
                           gains[row * n.x + centred_place(mirrored_frequency(k, n.x), n.x)]});
        }
      }
      for (const float gain : gains)
        largest_mask_gain_ = std::max(largest_mask_gain_, std::abs(gain));
      mask_store_->save_from_host({0, plan_.columns}, slab, pairs.data());
    }
  }

  const FftFilterOptions& options_;
  Gains gains_;
  std::optional<ColumnStore> mask_store_;
  Buffer mask_block_;
  Range mask_planes_;
  float largest_mask_gain_ = 1;
};

class FftFilter final : public Operation {
 public:
  explicit FftFilter(FftFilterOptions options) : options_(std::move(options)) {}

  Facts parameters() const override {
    Facts facts{{"profile", std::string(profile_names.at(static_cast<int>(options_.profile)))},
                {"order", Index{options_.order}},
                {"unit", std::string(unit_names.at(static_cast<int>(options_.unit)))},
                {"stop", options_.stop},
                {"pad", options_.pad},
                {"keep_mean", options_.keep_mean}};
    if (options_.lowpass) facts.emplace_back("lowpass", *options_.lowpass);
    if (options_.highpass) facts.emplace_back("highpass", *options_.highpass);
    if (options_.mask) facts.emplace_back("mask", options_.mask->name);
    if (options_.fill) facts.emplace_back("fill", *options_.fill);
    if (const auto& stripes = options_.stripes)
      facts.emplace_back("stripes", fmt::format("{}:{}", stripes->degrees, stripes->width));
    std::string notches;
    for (const auto& [k, width] : options_.notches) {
      notches += fmt::format("{}{},{},{}:{}", notches.empty() ? "" : " ", k[0], k[1], k[2], width);
    }
    if (!notches.empty()) facts.emplace_back("notches", notches);
    return facts;
  }

  Traits traits() const override { return {.shown = {Side::spectrum, Side::gains}}; }

  std::unique_ptr<Stage> attach(const Step& step) const override {
    return std::make_unique<GainFilter>(options_, step, design_filter(options_, step));
  }

 private:
  FftFilterOptions options_;
};

void require_width(const char* option, std::optional<double> width) {
  if (!width || (std::isfinite(*width) && *width > 0)) return;
  throw UsageError(
      fmt::format("{} has a width of {}; give a positive one, such as 11", option, *width));
}

}  // namespace

void FftFilterOptions::validate() const {
  require_width("--lowpass", lowpass);
  require_width("--highpass", highpass);
  for (const auto& [centre, width] : notches) {
    require_width("--notch", width);
    if (!std::isfinite(centre[0] + centre[1] + centre[2])) {
      throw UsageError("--notch has a position that is no number; write it like 40,-12:3");
    }
  }
  if (stripes) {
    require_width("--stripes", stripes->width);
    if (!std::isfinite(stripes->degrees))
      throw UsageError("--stripes has an angle that is no number; give 0 for stripes along x");
  }
  if (std::ssize(notches) > Gains::most_notches) {
    throw UsageError(fmt::format("there are over {} notches; use --mask", Gains::most_notches));
  }
  const bool wavelengths = unit == FrequencyUnit::pixels;
  if (lowpass && highpass && (wavelengths ? *highpass <= *lowpass : *highpass >= *lowpass)) {
    throw UsageError(fmt::format(
        "nothing lies between --highpass {} and --lowpass {}; make --highpass the {} of the two",
        *highpass, *lowpass, wavelengths ? "larger" : "smaller"));
  }
  if (stop && !lowpass && !highpass) {
    throw UsageError("--stop turns a band round; give --lowpass and --highpass with it");
  }
  if (pad && mask) {
    throw UsageError("--pad changes the spectrum's size, which --mask fixes; leave one out");
  }
  if (fill && !std::isfinite(static_cast<float>(*fill))) {
    throw UsageError(fmt::format("--fill is {}; give a finite number, such as 0", *fill));
  }
}

std::unique_ptr<Operation> make_fft_filter(FftFilterOptions options) {
  if (!options.has_band_notch_or_mask() && !options.stripes) {
    options.lowpass = 11;
  }
  options.validate();
  return std::make_unique<FftFilter>(std::move(options));
}

}  // namespace gpuimg
