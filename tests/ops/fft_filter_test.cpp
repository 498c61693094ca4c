#include <cmath>
#include <complex>
#include <numbers>

#include "core/base/error.hpp"
#include "core/ops/fourier/fft_filter.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {
namespace {

using Spectrum = std::vector<std::complex<double>>;

// The transform by its definition, an axis at a time.
Spectrum transform(Spectrum values, Extent extent, int sign) {
  Index stride = 1;
  for (int axis = 0; axis < 3; stride *= extent[axis++]) {
    const Index n = extent[axis];
    Spectrum turns(n), result(values.size());
    for (Index i = 0; i < n; ++i) turns[i] = std::polar(1.0, sign * 2 * std::numbers::pi * i / n);
    for (Index i = 0; i < extent.voxels(); ++i) {
      const Index k = i / stride % n;
      for (Index j = 0; j < n; ++j) result[i] += values[i + (j - k) * stride] * turns[j * k % n];
    }
    values = std::move(result);
  }
  return values;
}

double lowpass(const FftFilterOptions& options, double ratio) {
  if (options.profile == Profile::ideal) return ratio <= 1 + 1e-13 ? 1 : 0;
  if (options.profile == Profile::gaussian) return std::exp(-ratio * ratio);
  return 1 / (1 + std::pow(ratio, 2 * options.order));
}

// `k` is in index units of the unpadded `extent`.
double gain(const FftFilterOptions& options, Vector3 k, Extent extent) {
  if (options.keep_mean && k == Vector3{}) return 1;
  const double r = options.unit == FrequencyUnit::index
                       ? std::hypot(k[0], k[1], k[2])
                       : std::hypot(k[0] / extent.x, k[1] / extent.y, k[2] / extent.z);
  const auto passes = [&](double width) {
    return lowpass(options, options.unit == FrequencyUnit::pixels ? r * width : r / width);
  };
  double total = options.lowpass ? passes(*options.lowpass) : 1;
  if (options.highpass) total *= 1 - passes(*options.highpass);
  if (options.stop) total = 1 - total;
  for (const auto& [at, width] : options.notches) {
    for (const int side : {-1, 1}) {
      const double distance =
          std::hypot(k[0] - side * at[0], k[1] - side * at[1], k[2] - side * at[2]);
      total *= 1 - lowpass(options, distance / width);
    }
  }
  return total;
}

// With --pad, on the image mirrored to twice its size.
Image filter_by_definition(const Image& in, const FftFilterOptions& options,
                           const Image* mask = nullptr) {
  Extent size = in.extent;
  for (int axis = 0; axis < 3; ++axis) size[axis] *= options.pad && size[axis] > 1 ? 2 : 1;
  const auto place = [&](Index i) {
    return Offset{i % size.x, i / size.x % size.y, i / size.x / size.y};
  };
  Spectrum values(size.voxels());
  for (Index i = 0; i < size.voxels(); ++i) {
    Offset at = place(i);
    for (int axis = 0; axis < 3; ++axis)
      at[axis] = std::min(at[axis], 2 * in.extent[axis] - 1 - at[axis]);
    values[i] = in.at(at.x, at.y, at.z);
  }
  values = transform(values, size, -1);
  for (Index i = 0; i < size.voxels(); ++i) {
    Vector3 k{};
    Offset centred;
    for (int axis = 0; axis < 3; ++axis) {
      centred[axis] = (place(i)[axis] + size[axis] / 2) % size[axis];
      const Index frequency = centred[axis] - size[axis] / 2;
      k[axis] = static_cast<double>(frequency * in.extent[axis]) / static_cast<double>(size[axis]);
    }
    values[i] *=
        gain(options, k, in.extent) * (mask ? mask->at(centred.x, centred.y, centred.z) : 1);
  }
  values = transform(values, size, 1);
  Image out{in.extent};
  for (Index i = 0; i < size.voxels(); ++i) {
    const auto [x, y, z] = place(i);
    if (x < in.extent.x && y < in.extent.y && z < in.extent.z) {
      out.at(x, y, z) = values[i].real() / static_cast<double>(size.voxels());
    }
  }
  return out;
}

// Inputs lie in 0 to 1, so this is 1e-5 of their range.
constexpr double bound = 1e-5;

// In one piece, in planes, in rows, and in boxes.
void check_filter(const Image& in, const FftFilterOptions& options, const Image& expected) {
  const auto operation = make_fft_filter(options);
  for (const Extent block : {Extent{0, 0, 0}, Extent{0, in.extent.y, 2}, Extent{0, 7, 1},
                             Extent{in.extent.x / 2 + 1, 9, 3}}) {
    CAPTURE(in.extent, block);
    CHECK(max_abs_difference(run(*operation, in, block), expected) <= bound);
  }
}

}  // namespace

TEST_CASE("fft-filter matches the definition for odd, even, prime and tiny sizes", "[backend]") {
  const Extent extent =
      GENERATE(Extent{1, 1, 1}, Extent{1, 17, 1}, Extent{18, 1, 1}, Extent{2, 2, 2},
               Extent{1, 1, 6}, Extent{64, 48, 1}, Extent{131, 37, 1}, Extent{270, 35, 1},
               Extent{132, 3, 1}, Extent{12, 9, 7}, Extent{33, 34, 4});
  const Image in = random_image(extent, 1, 0, 1);
  const FftFilterOptions options =
      GENERATE(FftFilterOptions{.lowpass = 2.5}, FftFilterOptions{.highpass = 1.5},
               FftFilterOptions{.lowpass = 6, .profile = Profile::butterworth, .order = 1});
  check_filter(in, options, filter_by_definition(in, options));
}

TEST_CASE("few frequencies of awkward rows match the definition", "[backend]") {
  const Extent extent = GENERATE(Extent{523, 70, 1}, Extent{262, 9, 5}, Extent{2062, 3, 1});
  Image in = random_image(extent, 7, 0, 1), filled = in;
  FftFilterOptions options =
      GENERATE(FftFilterOptions{.lowpass = 11}, FftFilterOptions{.highpass = 20},
               FftFilterOptions{.highpass = 2, .profile = Profile::ideal, .pad = true});
  in.at(extent.x - 2, 1, 0) = NAN;
  CHECK_THROWS_AS(run(*make_fft_filter(options), in), NonFiniteInput);
  options.fill = filled.at(extent.x - 2, 1, 0);
  check_filter(in, options, filter_by_definition(filled, options));
}

TEST_CASE("long prime rows and columns scale each wave by its gain", "[backend]") {
  const Extent extent = GENERATE(Extent{4099, 771, 1}, Extent{8198, 130, 1}, Extent{300, 4099, 1});
  const FftFilterOptions options{.lowpass = 60, .profile = Profile::butterworth, .order = 1};
  Image in{extent}, expected{extent};
  for (const Vector3 k : {Vector3{0, 0, 0}, Vector3{3, -5, 0}, Vector3{149, 64, 0}}) {
    const double passed = gain(options, k, extent);
    for (Index i = 0; i < extent.voxels(); ++i) {
      const auto [x, y, z] = voxel_at(i, extent);
      const double turns = k[0] * x / extent.x + k[1] * y / extent.y;
      const double wave = 0.2 * std::cos(2 * std::numbers::pi * turns + 1);
      in.values[i] += wave;
      expected.values[i] += passed * wave;
    }
  }
  CHECK(max_abs_difference(run(*make_fft_filter(options), in), expected) <= bound);
}

TEST_CASE("every profile, unit and combination matches the definition", "[backend]") {
  const Extent extent = GENERATE(Extent{80, 30, 1}, Extent{41, 20, 6});
  const Image in = random_image(extent, 2, 0, 1);
  const std::vector<Notch> notches{{{7, -3, 0}, 1.5}, {{-2, extent.y / 2.0, 0}, 2}};
  const std::vector<FftFilterOptions> filters{
      {.lowpass = 5, .highpass = 2},
      {.lowpass = 5, .highpass = 2, .stop = true},
      {.highpass = 3, .stop = true},
      {.lowpass = 0.25, .unit = FrequencyUnit::cycles},
      {.lowpass = 4, .highpass = 10, .unit = FrequencyUnit::pixels, .keep_mean = true},
      {.notches = notches},
      {.lowpass = 9, .notches = notches, .order = 5},
      {.highpass = 1e-40},
      {.lowpass = 1e40}};
  for (FftFilterOptions options : filters) {
    for (const Profile profile : {Profile::gaussian, Profile::butterworth, Profile::ideal}) {
      options.profile = profile;
      CAPTURE(profile, options.lowpass.value_or(0), options.highpass.value_or(0), options.stop);
      check_filter(in, options, filter_by_definition(in, options));
    }
  }
}

TEST_CASE("padding is as good as mirroring to twice the size", "[backend]") {
  // Only the first is long enough for the padding to stop short of that.
  const Extent extent = GENERATE(Extent{300, 21, 1}, Extent{13, 10, 5}, Extent{1, 9, 1});
  const Image in = random_image(extent, 3, 0, 1);
  const FftFilterOptions options =
      GENERATE(FftFilterOptions{.lowpass = 12, .unit = FrequencyUnit::pixels, .pad = true},
               FftFilterOptions{.highpass = 2, .profile = Profile::ideal, .pad = true});
  check_filter(in, options, filter_by_definition(in, options));
}

TEST_CASE("a mask that is not symmetric gives the real part", "[backend]") {
  const Extent extent = GENERATE(Extent{16, 10, 1}, Extent{9, 11, 4}, Extent{6, 8, 5});
  const Image in = random_image(extent, 4, 0, 1), mask = random_image(extent, 5);
  FftFilterOptions options{.notches = {{{1, 2, 0}, 2}}};
  GainMask::Read read = [&](const Box& block) {
    const auto first = mask.values.begin() + (block.z.begin * extent.y + block.y.begin) * extent.x;
    return std::vector<float>(first, first + block.extent().voxels());
  };
  options.mask = {"test", extent, [&] { return read; }};
  check_filter(in, options, filter_by_definition(in, options, &mask));
}

TEST_CASE("fft-filter refuses NaN, or fills it in", "[backend]") {
  Image in = random_image({40, 20, 3}, 6, 0, 1), filled = in;
  in.at(39, 19, 2) = GENERATE(NAN, -INFINITY);
  filled.at(39, 19, 2) = 0.5;
  FftFilterOptions options{.highpass = 2};
  CHECK_THROWS_AS(run(*make_fft_filter(options), in), NonFiniteInput);
  CHECK_THROWS_AS(run(*make_fft_filter(options), in, {0, 20, 1}), NonFiniteInput);
  options.fill = 0.5;
  check_filter(in, options, filter_by_definition(filled, options));
}

TEST_CASE("on a nearly full card, fft-filter gives the usual bytes or says so", "[.cuda]") {
  const Extent extent = GENERATE(Extent{74, 37, 1}, Extent{131, 37, 1}, Extent{64, 771, 1});
  const Image in = random_image(extent, 8, 0, 1);
  const auto filter = make_fft_filter({.lowpass = 6, .profile = Profile::butterworth, .order = 1});
  std::vector<Image> results;
  for (const Index free_mib : {0, 2, 4, 8, 256}) {
    CAPTURE(extent, free_mib);
    close_backend();  // It keeps the plans.
    MemoryPool& memory = backend().memory();
    Buffer room = memory.allocate(free_mib << 20);
    std::vector<Buffer> taken;
    for (Index bytes = Index{1} << 36; bytes >= 2 << 20;) {
      try {
        taken.push_back(memory.allocate(bytes));
      } catch (const OutOfMemory&) {
        bytes /= 2;
      }
    }
    room.reset();
    memory.release_spares();
    try {
      results.push_back(run(*filter, in));
    } catch (const OutOfMemory&) {
      CHECK(free_mib < 256);
    }
  }
  close_backend();
  const Image usual = run(*filter, in);  // Last, since cuFFT keeps its tables.
  for (const Image& crowded : results) CHECK(max_abs_difference(crowded, usual) == 0);
}

}  // namespace gpuimg::test
