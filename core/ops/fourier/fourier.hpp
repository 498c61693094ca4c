#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/image/view.hpp"
#include "core/ops/fourier/gain.hpp"

// A transform in two stages. Rows are transformed along x, in slabs of any shape. Each x frequency
// then has a column: one value for each row, which is transformed along y and z on its own.
namespace gpuimg {

// The voxel that place i of a padded axis repeats. The padding follows the data, and mirrors first
// its end and then, since a transform wraps round, its start.
constexpr Index padded_source(Index i, Index length, Index padded) {
  if (i < length) return i;
  return i < length + (padded - length + 1) / 2 ? 2 * length - 1 - i : padded - 1 - i;
}

struct RowPlan {
  Index width = 1, padded = 1;
  // Only so many x frequencies become columns. All the others have the same gain, `tail`.
  Index columns = 1;
  float tail = 0;
  std::optional<float> fill;  // For NaN and infinity.
  float largest_sum = 0;      // Of a row, if the sum of all rows is to stay within float32.

  Index frequencies() const { return padded / 2 + 1; }
};

// `columns` holds plan.columns runs of in.extent.rows() values.
class RowTransform {
 public:
  virtual ~RowTransform() = default;
  virtual void forward(View<const float> in, Frequency* columns) = 0;
  // Unscaled for the columns. With a tail, forward() must have seen the same `in` just before.
  virtual void inverse(View<const float> in, const Frequency* columns, View<float> out) = 0;
  // Whether the last forward() met a row whose sum is NaN or beyond plan.largest_sum.
  virtual bool met_non_finite() = 0;
};

struct ColumnBlock {
  Frequency* values = nullptr;
  Range columns;
  Range planes;  // All of a volume; any run of planes that are filtered apart.
  Index height = 1;
  Index frames = 1;  // A column has so many runs of rows(), which are filtered apart.

  constexpr Index runs() const { return columns.size() * frames; }
  constexpr Index rows() const { return height * planes.size(); }
};

// A mask file's gains for a block's columns: for each of its own rows, the gain at the column's
// frequency as `re`, and at the negative of that as `im`.
struct MaskBlock {
  const Frequency* pairs = nullptr;  // Null for no mask.
  Index depth = 1;                   // 1 where all planes share one.
};

// The gain for row (y, z) of a column's transform. Where gains.size.z is 1, z is just the plane.
template <Profile Shape>
GPUIMG_HOST_DEVICE inline float column_gain(const Gains& gains, const ColumnBlock& block,
                                            const MaskBlock& mask, Index column, Index y, Index z) {
  const Extent n = gains.size;
  const Offset k{block.columns.begin + column, y, n.z > 1 ? z : 0};
  if (mask.pairs == nullptr) return real_gain<Shape>(gains, k);
  const auto pair = [&](Index ky, Index kz) {
    const Index plane = n.z > 1 ? centred_place(kz, n.z) : mask.depth > 1 ? z : 0;
    return mask.pairs[(column * mask.depth + plane) * n.y + centred_place(ky, n.y)];
  };
  return real_gain<Shape>(gains, k, pair(k.y, k.z).re,
                          pair(mirrored_frequency(k.y, n.y), mirrored_frequency(k.z, n.z)).im);
}

class FourierPrimitives {
 public:
  virtual ~FourierPrimitives() = default;

  virtual std::unique_ptr<RowTransform> make_rows(const RowPlan& plan) = 0;
  // Pads each column to gains.size, transforms it, applies the gains and 1 / the transform's size,
  // transforms back and crops.
  virtual void filter_columns(const ColumnBlock& block, const Gains& gains,
                              const MaskBlock& mask) = 0;

  // What each allocates beside its arguments. `padded_rows` is a column's length when padded.
  virtual Index rows_bytes(const RowPlan& plan, Index rows) const = 0;
  virtual Index columns_bytes(Extent transform, Index padded_rows, Index columns) const = 0;
};

// What only a back end in host memory offers, for pictures of the spectrum.
class HostFourierPrimitives : public FourierPrimitives {
 public:
  // Gets the number of a transform within the block, and its spectrum with z `pitch` values apart.
  using UseSpectrum = std::function<void(Index index, const Frequency* spectrum, Index pitch)>;
  // Calls `use`, on any thread, for each forward transform of `size` in the block.
  virtual void transform_columns(const ColumnBlock& block, Extent size, const UseSpectrum& use) = 0;
};

// The next length with no prime factor above 7, which every FFT library is fast at.
constexpr Index fast_length(Index length) {
  for (;; ++length) {
    Index rest = length;
    for (const Index factor : {2, 3, 5, 7}) {
      while (rest % factor == 0) rest /= factor;
    }
    if (rest == 1) return length;
  }
}

}  // namespace gpuimg
