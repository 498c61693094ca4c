#include <cmath>
#include <numeric>
#include <random>

#include "core/base/error.hpp"
#include "core/ops/convolve/convolve.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {
namespace {

constexpr std::array borders{Border::nearest, Border::reflect, Border::mirror, Border::wrap,
                             Border::constant};

// Walks back into the image one bounce at a time, as numpy.pad does; −1 for the fill value.
Index walk_inside(Index i, Index n, Border border) {
  while (i < 0 || i >= n) {
    if (border == Border::constant) return -1;
    if (border == Border::nearest || n == 1) return i < 0 ? 0 : n - 1;
    if (border == Border::wrap) i += i < 0 ? n : -n;
    if (border == Border::reflect) i = i < 0 ? -1 - i : 2 * n - 1 - i;
    if (border == Border::mirror) i = i < 0 ? -i : 2 * n - 2 - i;
  }
  return i;
}

Image direct_sum(const Image& in, const Image& kernel, const ConvolveOptions& options) {
  Extent extent = in.extent;
  std::array<std::vector<Index>, 3> sources;  // By output index, then tap.
  for (int axis = 0; axis < 3; ++axis) {
    const Index taps = kernel.extent[axis];
    if (options.size == OutputSize::full) extent[axis] += taps - 1;
    if (options.size == OutputSize::valid) extent[axis] -= taps - 1;
    for (Index i = 0; i < extent[axis]; ++i) {
      for (Index j = 0; j < taps; ++j) {
        Index source = options.correlate ? i + j - taps / 2 : i - j + taps / 2;
        if (options.size == OutputSize::full) source = options.correlate ? i + j - taps + 1 : i - j;
        if (options.size == OutputSize::valid)
          source = options.correlate ? i + j : i - j + taps - 1;
        sources[axis].push_back(walk_inside(source, in.extent[axis], options.border));
      }
    }
  }
  Image out{extent};
  const auto [width, height, depth] = kernel.extent;
  for (Index i = 0; i < extent.voxels(); ++i) {
    const Index* xs = &sources[0][i % extent.x * width];
    const Index* ys = &sources[1][i / extent.x % extent.y * height];
    const Index* zs = &sources[2][i / extent.x / extent.y * depth];
    double sum = 0;
    for (Index c = 0; c < depth; ++c) {
      for (Index b = 0; b < height; ++b) {
        for (Index a = 0; a < width; ++a) {
          const bool beyond = xs[a] < 0 || ys[b] < 0 || zs[c] < 0;
          if (kernel.at(a, b, c) == 0) continue;
          sum += kernel.at(a, b, c) * (beyond ? options.fill : in.at(xs[a], ys[b], zs[c]));
        }
      }
    }
    out.values[i] = sum;
  }
  return out;
}

Image separable_kernel(Extent extent, unsigned seed) {
  const Image lines = random_image({std::max({extent.x, extent.y, extent.z}), 3, 1}, seed);
  Image kernel{extent};
  for (Index i = 0; i < extent.voxels(); ++i) {
    kernel.values[i] = lines.at(i % extent.x, 0) * lines.at(i / extent.x % extent.y, 1) *
                       lines.at(i / extent.x / extent.y, 2);
  }
  return kernel;
}

Image convolve(const Image& in, const Image& kernel, ConvolveOptions options,
               Extent block = {0, 0, 0}) {
  options.kernel = {"test", [&](const Subject&) { return Kernel(kernel.extent, kernel.values); }};
  return run(*make_convolve(options), in, block);
}

// The manual's bound, for inputs and fill values within ±1.
double error_bound(const Image& kernel) {
  return 1e-5 * std::accumulate(kernel.values.begin(), kernel.values.end(), 0.0,
                                [](double sum, double tap) { return sum + std::abs(tap); });
}

void check_methods(const Image& in, const Image& kernel, ConvolveOptions options,
                   std::initializer_list<Method> methods) {
  const Image expected = direct_sum(in, kernel, options);
  for (const Method method : methods) {
    options.method = method;
    CAPTURE(in.extent, kernel.extent, method, options.border, options.size, options.correlate);
    CHECK(max_abs_difference(convolve(in, kernel, options), expected) <= error_bound(kernel));
  }
}

ConvolveOptions with_border(Border border) {
  return {.border = border, .fill = border == Border::constant ? 0.75 : 0};
}

constexpr auto all_methods = {Method::direct, Method::separable, Method::fft};

}  // namespace

TEST_CASE("every border, size and flip matches the direct sum", "[backend]") {
  const auto [image, taps] = GENERATE(table<Extent, Extent>({{{1, 1, 1}, {3, 3, 1}},
                                                             {{5, 3, 1}, {14, 9, 1}},
                                                             {{37, 23, 2}, {4, 4, 1}},
                                                             {{19, 11, 7}, {3, 2, 4}},
                                                             {{2, 3, 2}, {5, 8, 7}}}));
  const Image in = random_image(image, 1), kernel = separable_kernel(taps, 2);
  const bool fits = taps.x <= image.x && taps.y <= image.y && taps.z <= image.z;
  for (const Border border : borders) {
    for (const OutputSize size : {OutputSize::same, OutputSize::valid, OutputSize::full}) {
      for (const bool correlate : {false, true}) {
        ConvolveOptions options = with_border(border);
        options.size = size;
        options.correlate = correlate;
        if (size == OutputSize::valid && !fits) {
          CHECK_THROWS_AS(convolve(in, kernel, options), Error);
        } else {
          check_methods(in, kernel, options, all_methods);
        }
      }
    }
  }
}

TEST_CASE("every tile size matches the direct sum, inside and at the edges", "[backend]") {
  const Index length = GENERATE(1, 2, 3, 5, 6, 7, 9, 11, 13, 17, 27);
  ConvolveOptions options = with_border(borders[length % 5]);
  options.size = length % 4 == 3 ? OutputSize::full : OutputSize::same;
  check_methods(random_image({403, 271, 1}, 3), random_image({length, length, 1}, 4), options,
                {Method::direct, Method::fft, Method::automatic});
}

TEST_CASE("every line length matches the direct sum along every axis", "[backend]") {
  const Index length = GENERATE(3, 5, 8, 13, 17, 22, 33, 49, 65, 66, 150, 241, 502);
  const int axis = GENERATE(0, 1, 2);
  Extent taps{2, 2, 1};
  taps[axis] = length;
  const Extent image = std::array<Extent, 3>{{{531, 37, 1}, {261, 271, 1}, {35, 5, 271}}}[axis];
  check_methods(random_image(image, 5), separable_kernel(taps, 6),
                with_border(borders[(length + axis) % 5]), all_methods);
}

TEST_CASE("large and three-dimensional kernels match the direct sum", "[backend]") {
  const auto [image, taps] = GENERATE(table<Extent, Extent>({{{150, 131, 1}, {64, 64, 1}},
                                                             {{40, 45, 1}, {131, 127, 1}},
                                                             {{270, 75, 6}, {3, 3, 3}},
                                                             {{270, 75, 7}, {5, 5, 5}},
                                                             {{31, 40, 23}, {7, 7, 7}},
                                                             {{31, 20, 23}, {11, 12, 13}}}));
  check_methods(random_image(image, 7), random_image(taps, 8), with_border(Border::reflect),
                {Method::direct, Method::fft});
}

TEST_CASE("a long sum of equal terms stays within the error bound", "[backend]") {
  const Extent taps = GENERATE(Extent{101, 101, 1}, Extent{9001, 1, 1}, Extent{21, 21, 21});
  const Image in{{9, 4, 2}, std::vector(72, static_cast<double>(0.999F))};
  const Image box{taps, std::vector(taps.voxels(), 0.1)};
  check_methods(in, box, {}, all_methods);
}

TEST_CASE("a picture taller than a GPU's grid works", "[backend]") {
  check_methods(random_image({3, 600'000, 1}, 9), separable_kernel({3, 3, 1}, 10), {}, all_methods);
}

TEST_CASE("NaN and infinity spoil only what they reach through a non-zero tap", "[backend]") {
  const Extent taps = GENERATE(Extent{3, 3, 1}, Extent{4, 6, 1}, Extent{31, 31, 1},
                               Extent{70, 3, 1}, Extent{3, 4, 6});
  const Border border = GENERATE(Border::wrap, Border::constant);
  Image in = random_image({140, 90, taps.z > 1 ? 8 : 1}, 11);
  in.at(0, 0) = NAN;
  in.at(100, 40) = NAN;
  in.at(50, 70) = INFINITY;
  in.at(51, 71) = -INFINITY;
  Image kernel = separable_kernel(taps, 12);
  for (Index i = 0; i < taps.voxels(); ++i) {
    if (i % taps.x == 1 || i / taps.x % taps.y == 1 || i / taps.x / taps.y == 2)
      kernel.values[i] = 0;
  }
  check_methods(in, kernel, with_border(border), all_methods);
}

TEST_CASE("a kernel far longer than the image is folded, whole or in blocks", "[backend]") {
  const auto [image, taps] = GENERATE(table<Extent, Extent>(
      {{{4, 3, 2}, {23, 2, 1}}, {{4, 5, 1}, {2, 32, 3}}, {{3, 1, 4}, {8, 5, 19}}}));
  const Border border = GENERATE(from_range(borders));
  ConvolveOptions options = with_border(border);
  options.size = GENERATE(OutputSize::same, OutputSize::full);
  options.correlate = GENERATE(false, true);
  const Image in = random_image(image, 16), kernel = random_image(taps, 17);
  check_methods(in, kernel, options, {Method::direct, Method::fft});
  CAPTURE(image, taps, border, options.size, options.correlate);
  CHECK(max_abs_difference(convolve(in, kernel, options, {0, 2, 1}),
                           direct_sum(in, kernel, options)) <= error_bound(kernel));
}

TEST_CASE("folded weights that cancel still pass a NaN on", "[backend]") {
  Image in = random_image({2, 5, 1}, 18);
  in.at(0, 2) = NAN;
  check_methods(in, {{3, 1, 1}, {-1, 0, 1}}, with_border(Border::wrap), all_methods);
}

TEST_CASE("values near float32's limit do not overflow in a transform", "[backend]") {
  const Image in = random_image({90, 70, 1}, 13, 1e38F, 3e38F);
  const Image box{{5, 5, 1}, std::vector(25, 0.04)};
  CHECK(max_abs_difference(convolve(in, box, {.method = Method::fft}), direct_sum(in, box, {})) <=
        3e38 * 1e-5);
}

TEST_CASE("blocks change no byte, except by rounding where an FFT is used", "[backend]") {
  std::mt19937 random(GENERATE(range(0U, 60U)));
  const auto pick = [&](Index low, Index high) {
    return std::uniform_int_distribution<Index>(low, high)(random);
  };
  Image in = random_image({pick(9, 40), pick(9, 40), pick(6, 12)}, random());
  in.at(pick(0, 8), pick(0, 8), pick(0, 5)) = NAN;
  const Image kernel = separable_kernel({pick(1, 9), pick(1, 9), pick(1, 6)}, random());
  ConvolveOptions options = with_border(borders[pick(0, 4)]);
  options.size = static_cast<OutputSize>(pick(0, 2));
  options.correlate = pick(0, 1) == 1;
  const Extent block = {pick(0, 1) * pick(5, 21), pick(0, 1) * pick(3, 9), pick(1, 4)};
  for (const Method method : all_methods) {
    options.method = method;
    CAPTURE(in.extent, kernel.extent, block, method, options.border, options.size);
    CHECK(max_abs_difference(convolve(in, kernel, options, block), convolve(in, kernel, options)) <=
          (method == Method::fft ? error_bound(kernel) : 0));
  }
}

TEST_CASE("a sum of separable terms gives what its weights give", "[backend]") {
  const auto [name, extent] =
      GENERATE(table<const char*, Extent>({{"log:1.5", {70, 35, 5}},
                                           {"dog:1:2,2,0", {33, 21, 9}},
                                           {"dog:3,1,0.3:0.5", {135, 67, 4}},
                                           {"laplacian", {135, 67, 9}},
                                           {"sharpen", {33, 21, 9}}}));
  const Image in = random_image(extent, 14);
  ConvolveOptions options = with_border(GENERATE(Border::constant, Border::wrap));
  options.kernel = named_kernel(name).value();  // NOLINT(bugprone-unchecked-optional-access)
  const Taps taps = options.kernel.make({{.extent = in.extent}}).taps();
  const Image kernel{taps.extent, {taps.weights.begin(), taps.weights.end()}};
  options.method = Method::separable;
  CAPTURE(name, options.border);
  CHECK(max_abs_difference(run(*make_convolve(options), in), direct_sum(in, kernel, options)) <=
        error_bound(kernel));
}

TEST_CASE("separability is found, and only where it holds") {
  Image kernel = separable_kernel({5, 4, 3}, 15);
  CHECK(Kernel(kernel.extent, kernel.values).is_separable());
  kernel.values[7] += 1e-4;
  CHECK_FALSE(Kernel(kernel.extent, kernel.values).is_separable());
  // The product would be 1e-10 where the kernel has a zero, and so would let a NaN through.
  CHECK_FALSE(Kernel({2, 2, 1}, {1, 1e-5, 1e-5, 0}).is_separable());
}

}  // namespace gpuimg::test
