#pragma once

#include <array>
#include <cmath>

#include "core/image/extent.hpp"

namespace gpuimg {

enum class Profile { gaussian, butterworth, ideal };

// A complex value of a spectrum, laid out as FFTW and cuFFT have it.
struct alignas(8) Frequency {
  float re, im;
};

// A low-pass around `centre`: r / W is the length of (k − centre) × scale, for whole numbers k.
struct Passband {
  std::array<double, 3> centre{}, scale{};
};

// Stripes are a line through the spectrum's centre. Each of these turns kx and ky into a distance:
// from that line, in its widths, and along it, in lengths of the middle part that stays.
struct StripeLine {
  std::array<float, 2> from{}, along{};
};

// fft-filter's gain at each frequency of one transform, worked out on the fly.
struct Gains {
  static constexpr int most_notches = 64;

  Extent size;  // Of the transform.
  Profile profile = Profile::gaussian;
  int order = 2;
  bool has_low = false, has_high = false, stop = false, keep_mean = false;
  Passband low, high;
  int notch_count = 0;
  std::array<Passband, most_notches> notches;
  bool has_stripes = false;
  StripeLine stripes;

  constexpr bool has_notches() const { return notch_count > 0 || has_stripes; }
};

// As numpy.fft.fftfreq(n) * n: an even length's middle sample is negative.
constexpr Index signed_frequency(Index k, Index n) { return 2 * k >= n ? k - n : k; }

constexpr Index mirrored_frequency(Index k, Index n) { return k == 0 ? 0 : n - k; }

// Where frequency k lies when zero is at n / 2.
constexpr Index centred_place(Index k, Index n) { return signed_frequency(k, n) + n / 2; }

// `side` is −1 for the band's mirror image.
template <Profile Shape>
GPUIMG_HOST_DEVICE inline float passed(const Passband& band, int order, int kx, int ky, int kz,
                                       int side = 1) {
  // A sharp edge needs doubles, and some slack so that r = W itself passes.
  using Real = std::conditional_t<Shape == Profile::ideal, double, float>;
  const auto square = [&](int axis, int k) {
    const Real ratio = (static_cast<Real>(side * k) - static_cast<Real>(band.centre[axis])) *
                       static_cast<Real>(band.scale[axis]);
    return ratio * ratio;
  };
  const Real squared = square(0, kx) + square(2, kz) + square(1, ky);
  if constexpr (Shape == Profile::ideal) {
    return squared <= 1 + 1e-12 ? 1 : 0;
  } else if constexpr (Shape == Profile::gaussian) {
    return squared < 30 ? expf(-squared) : 0;
  } else {
    float power = squared;
    for (int i = 1; i < order; ++i) power *= squared;
    return 1 / (1 + power);
  }
}

template <Profile Shape>
GPUIMG_HOST_DEVICE inline float band_gain(const Gains& gains, int kx, int ky, int kz) {
  float gain = gains.has_low ? passed<Shape>(gains.low, gains.order, kx, ky, kz) : 1;
  if (gains.has_high) gain *= 1 - passed<Shape>(gains.high, gains.order, kx, ky, kz);
  return gains.stop ? 1 - gain : gain;
}

template <Profile Shape>
GPUIMG_HOST_DEVICE inline float notch_gain(const Gains& gains, int kx, int ky, int kz) {
  float gain = 1;
  if (gains.has_stripes) {
    const auto near = [&](std::array<float, 2> scale) {
      const float distance = scale[0] * static_cast<float>(kx) + scale[1] * static_cast<float>(ky);
      return distance * distance < 30 ? expf(-distance * distance) : 0;
    };
    gain -= near(gains.stripes.from) * (1 - near(gains.stripes.along));
  }
  for (int i = 0; i < gains.notch_count; ++i) {
    gain *= (1 - passed<Shape>(gains.notches[i], gains.order, kx, ky, kz)) *
            (1 - passed<Shape>(gains.notches[i], gains.order, kx, ky, kz, -1));
  }
  return gain;
}

// What a real result needs: the mean of the gains at k and at −k. `k` counts from 0 to size − 1.
// `mask` and `mirrored_mask` are a mask file's gains there.
template <Profile Shape>
GPUIMG_HOST_DEVICE inline float real_gain(const Gains& gains, Offset k, float mask = 1,
                                          float mirrored_mask = 1) {
  if (gains.keep_mean && k.x == 0 && k.y == 0 && k.z == 0) return 1;
  const Extent n = gains.size;
  const auto at = [&](int axis) { return static_cast<int>(signed_frequency(k[axis], n[axis])); };
  const auto mirrored = [&](int axis) { return 2 * k[axis] == n[axis] ? at(axis) : -at(axis); };
  float here = 1, there = 1;
  if (gains.has_notches()) {
    here = there = notch_gain<Shape>(gains, at(0), at(1), at(2));
    // Notches are symmetric, except where a middle sample is its own mirror image.
    if (2 * k.x == n.x || 2 * k.y == n.y || 2 * k.z == n.z) {
      there = notch_gain<Shape>(gains, mirrored(0), mirrored(1), mirrored(2));
    }
  }
  return band_gain<Shape>(gains, at(0), at(1), at(2)) * (here * mask + there * mirrored_mask) / 2;
}

// Calls visit with the profile as a constant.
template <class Visit>
decltype(auto) with_profile(Profile profile, Visit visit) {
  using enum Profile;
  if (profile == gaussian) return visit(std::integral_constant<Profile, gaussian>{});
  if (profile == ideal) return visit(std::integral_constant<Profile, ideal>{});
  return visit(std::integral_constant<Profile, butterworth>{});
}

}  // namespace gpuimg
