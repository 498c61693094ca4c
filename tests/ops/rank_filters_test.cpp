#include "core/ops/rank/rank_filters.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {
namespace {

// By stepping back and forth, where the product takes a remainder. −1 for a constant.
Index folded_into(Index i, Index n, Border border) {
  while (i < 0 || i >= n) {
    if (border == Border::constant) return -1;
    if (border == Border::nearest || n == 1) return i < 0 ? 0 : n - 1;
    const Index shift = border == Border::reflect ? 1 : 0;
    if (border == Border::wrap) {
      i += i < 0 ? n : -n;
    } else {
      i = i < 0 ? -i - shift : 2 * (n - 1) + shift - i;
    }
  }
  return i;
}

// Each box's value at this share of the way through its sorted numbers.
Image ranked(const Image& in, Vector3 lengths, Border border, double share) {
  const Extent n = in.extent;
  Offset r = rounded(lengths);
  for (int axis = 0; axis < 3; ++axis) r[axis] = n[axis] > 1 ? r[axis] : 0;
  const Extent sides{2 * r.x + 1, 2 * r.y + 1, 2 * r.z + 1};
  Image out{n};
  std::vector<double> box;
  for (Index i = 0; i < n.voxels(); ++i) {
    box.clear();
    for (Index j = 0; j < sides.voxels(); ++j) {
      Offset p;
      for (int axis = 0; axis < 3; ++axis)
        p[axis] =
            folded_into(voxel_at(i, n)[axis] + voxel_at(j, sides)[axis] - r[axis], n[axis], border);
      const double value = std::min({p.x, p.y, p.z}) < 0 ? 0 : in.at(p.x, p.y, p.z);
      if (!std::isnan(value)) box.push_back(value);
    }
    const auto place = box.begin() + std::min(static_cast<Index>(share * real(std::ssize(box))),
                                              std::max<Index>(std::ssize(box) - 1, 0));
    std::ranges::nth_element(box, place);
    out.values[i] = box.empty() ? NAN : *place;
  }
  return out;
}

// With ties, or with NaN, infinities and a wide range.
Image awkward_image(Extent extent, bool has_ties) {
  Image image = random_image(extent, 5, -9, 9);
  for (Index i = 0; double& value : image.values) {
    value = has_ties ? std::round(value) : std::ldexp(value, static_cast<int>(i * 7 % 50));
    if (!has_ties && (i % 211 == 7 || i / 150 == 2)) value = NAN;
    if (!has_ties && i % 97 == 3) value = std::copysign(INFINITY, value);
    ++i;
  }
  return image;
}

TEST_CASE("median is the middle of each sorted box, whole and in blocks", "[backend][ranks]") {
  const auto [extent, radius] = GENERATE(table<Extent, Vector3>({{{37, 21, 5}, {1, 1, 1}},
                                                                 {{35, 18, 2}, {1, 1, 0}},
                                                                 {{41, 19}, {2, 2, 2}},
                                                                 {{13, 22}, {3, 3, 0}},
                                                                 {{9, 35, 4}, {2, 1, 2}},
                                                                 {{3, 2, 2}, {4, 5, 3}},
                                                                 {{50}, {3, 3, 3}}}));
  const Border border =
      GENERATE(Border::nearest, Border::reflect, Border::mirror, Border::wrap, Border::constant);
  const Image in = awkward_image(extent, GENERATE(true, false));
  CAPTURE(extent, radius, border);
  const Image expected = ranked(in, radius, border, 0.5);
  const auto median = make_median({{radius}, border});
  CHECK(max_abs_difference(run(*median, in), expected) == 0);
  CHECK(max_abs_difference(run(*median, in, {11, 7, 2}), expected) == 0);
}

TEST_CASE("tophat is the distance from the opening or closing, whole and in blocks",
          "[backend][ranks]") {
  const auto [extent, radius] = GENERATE(table<Extent, Vector3>({{{70, 37, 5}, {2, 1, 1}},
                                                                 {{3, 70, 4}, {0, 17, 0}},
                                                                 {{5, 3, 40}, {0, 0, 3}},
                                                                 {{400, 3}, {90, 0, 0}},
                                                                 {{1101, 5}, {15, 1, 0}},
                                                                 {{531, 2, 4}, {6, 0, 1}},
                                                                 {{41, 2, 3}, {1, 0, 1}},
                                                                 {{2, 400}, {1, 80, 0}},
                                                                 {{6, 5, 3}, {9, 9, 9}}}));
  const bool is_dark = GENERATE(false, true);
  Image in = random_image(extent, 6, -900, 900);
  for (Index i = 0; double& value : in.values) value = i++ % 53 == 9 ? NAN : std::round(value);
  CAPTURE(extent, radius, is_dark);
  Image expected = ranked(ranked(in, radius, Border::nearest, is_dark ? 1 : 0), radius,
                          Border::nearest, is_dark ? 0 : 1);
  std::ranges::transform(in.values, expected.values, expected.values.begin(),
                         [](double a, double b) { return std::abs(a - b); });
  const auto tophat = make_tophat({{radius}, is_dark ? Polarity::dark : Polarity::bright});
  CHECK(max_abs_difference(run(*tophat, in), expected) == 0);
  CHECK(max_abs_difference(run(*tophat, in, {33, 19, 2}), expected) == 0);
}

}  // namespace
}  // namespace gpuimg::test
