#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ops/fourier/gain.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

enum class FrequencyUnit {
  index,   // Cycles across the image, along each axis.
  cycles,  // Cycles per pixel.
  pixels,  // A wavelength.
};

// In the order of the enumerators.
inline constexpr std::array<std::string_view, 3> profile_names{"gaussian", "butterworth", "ideal"};
inline constexpr std::array<std::string_view, 3> unit_names{"index", "cycles", "pixels"};

struct Notch {
  Vector3 centre{};  // In index units, like the width.
  double width = 0;
};

struct Stripes {
  double degrees = 0;  // Their direction, from x towards y.
  double width = 2.5;  // Of their line in the spectrum, in index units.
};

// Gains with zero frequency at n / 2, read as they are needed.
struct GainMask {
  using Read = std::function<std::vector<float>(const Box&)>;

  std::string name;
  Extent extent;
  std::function<Read()> open;  // Any thread may call it. What it returns serves one thread.
};

struct FftFilterOptions {
  std::optional<double> lowpass, highpass;  // In `unit`.
  bool stop = false;                        // One minus their product.
  std::vector<Notch> notches;
  std::optional<Stripes> stripes;
  std::optional<GainMask> mask;
  Profile profile = Profile::gaussian;
  int order = 2;  // Of a Butterworth profile.
  FrequencyUnit unit = FrequencyUnit::index;
  bool pad = false;
  bool keep_mean = false;
  std::optional<double> fill;  // For NaN and infinity, which are refused without it.

  bool has_band_notch_or_mask() const { return lowpass || highpass || !notches.empty() || mask; }
  void validate() const;  // Throws UsageError.
};

// With no filter at all, the options mean a low-pass of 11.
std::unique_ptr<Operation> make_fft_filter(FftFilterOptions options);

}  // namespace gpuimg
