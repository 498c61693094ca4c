#include "core/cpu/correlate.hpp"

#include "core/cpu/extend_row.hpp"
#include "core/cpu/parallel.hpp"
#include "core/cpu/weighted_sum.hpp"

namespace gpuimg {
namespace {

// The non-zero taps of a kernel, so that zeros cost nothing and spread no NaN.
struct SparseTaps {
  std::vector<float> weights;
  std::vector<Index> places;

  explicit SparseTaps(const std::vector<float>& dense) {
    for (Index i = 0; i < std::ssize(dense); ++i) {
      if (dense[i] == 0) continue;
      weights.push_back(dense[i]);
      places.push_back(i);
    }
  }
};

// The last few extended rows, so that each is made once while the filter moves down a band.
class RowRing {
 public:
  RowRing(Index rows, Index width)
      : rows_(rows), pitch_(round_up(width, 16) + 16), values_(rows * pitch_) {}
  float* operator[](Index row) { return values_.data() + row % rows_ * pitch_; }

 private:
  Index rows_;
  Index pitch_;  // No power of two, or the rows would fight for the same cache sets.
  std::vector<float> values_;
};

// The output in blocks of a few hundred rows, which repeat little of each other's halo.
class Blocks {
 public:
  struct Block {
    Range x, y;
    Index z;
  };

  Blocks(Extent out, Index width, Index halo_rows) : out_(out), width_(width) {
    const Index wanted = ceil_div(Index{4} * thread_count(), out.z * ceil_div(out.x, width));
    const Index height = std::clamp(ceil_div(out.y, wanted), std::max<Index>(halo_rows, 8),
                                    std::max<Index>(16 * halo_rows, 256));
    height_ = ceil_div(out.y, ceil_div(out.y, height));
  }

  // Neighbours along z come one after the other, since they read the same rows.
  template <class Work>
  void for_each(Index taps, Work work) const {
    const Index across = ceil_div(out_.x, width_);
    const Index count = across * ceil_div(out_.y, height_) * out_.z;
    parallel_ranges(count, std::min(width_, out_.x) * height_ * ceil_div(taps, 8), [&](Range part) {
      for (Index i = part.begin; i < part.end; ++i) {
        const Index x = i / out_.z % across * width_, y = i / out_.z / across * height_;
        work(Block{
            {x, std::min(x + width_, out_.x)}, {y, std::min(y + height_, out_.y)}, i % out_.z});
      }
    });
  }

 private:
  Extent out_;
  Index width_, height_;
};

class Direct final : public Correlator {
 public:
  explicit Direct(const Taps& taps)
      : kernel_(taps.extent),
        taps_(taps.weights),
        // Long rows stream best from memory; a tall kernel wants its ring in the first-level cache.
        strip_(kernel_.rows() <= 5 ? 4096 : 512) {
    for (const Index place : taps_.places) {
      offsets_.push_back({place % kernel_.x, place / kernel_.x, 0});
    }
  }

  void run(View<const float> in, const Window& window, View<float> out) override {
    Blocks(out.extent, strip_, kernel_.y).for_each(kernel_.voxels(), [&](const auto& block) {
      const Index width = block.x.size() + kernel_.x - 1;
      RowRing ring(kernel_.rows(), width);
      const auto slot = [&](Index y, Index z) { return ring[y * kernel_.z + z]; };
      std::vector<const float*> lines(kernel_.rows()), rows(offsets_.size());
      for (Index y = 0; y < block.y.size() + kernel_.y - 1; ++y) {
        for (Index z = 0; z < kernel_.z; ++z) {
          const float* row = extended_row(in, window.origin.y + block.y.begin + y,
                                          window.origin.z + block.z + z, window.border);
          extend_row(row, in.extent.x, window, window.origin.x + block.x.begin, width, slot(y, z));
        }
        const Index top = y - (kernel_.y - 1);
        if (top < 0) continue;
        for (Index z = 0; z < kernel_.z; ++z) {
          for (Index j = 0; j < kernel_.y; ++j) lines[z * kernel_.y + j] = slot(top + j, z);
        }
        for (std::size_t i = 0; i < rows.size(); ++i) {
          rows[i] = lines[offsets_[i].y] + offsets_[i].x;
        }
        weighted_sum(taps_.weights, rows.data(), block.x.size(),
                     out.row(block.y.begin + top, block.z) + block.x.begin);
      }
    });
  }

  Index work_bytes(Extent /*in*/, Extent /*out*/) const override { return 0; }

 private:
  Extent kernel_;
  SparseTaps taps_;
  Index strip_;
  std::vector<Offset> offsets_;  // Of each tap: x, and its row of the kernel as y.
};

// z, then y, then x, a row at a time: nothing between the passes leaves the cache.
class Separable final : public Correlator {
 public:
  explicit Separable(const Factors& factors)
      : factors_(factors),
        kernel_(extent_of(factors)),
        x_(factors[0]),
        y_(factors[1]),
        z_(factors[2]) {}

  void run(View<const float> in, const Window& window, View<float> out) override {
    const Index width = in.extent.x;
    Window after_z = window;
    after_z.fill = filtered_fill(window.fill, factors_[2]);
    Window after_y = window;
    after_y.fill = filtered_fill(after_z.fill, factors_[1]);
    const std::vector<float> fill(width, window.fill), fill_after_z(width, after_z.fill);

    const Index taps = kernel_.x + kernel_.y + kernel_.z;
    Blocks(out.extent, out.extent.x, kernel_.z > 1 ? kernel_.y : 1)
        .for_each(taps, [&](const auto& block) {
          RowRing ring(kernel_.z > 1 ? kernel_.y : 0, width);
          std::vector<float> summed(width), extended(out.extent.x + kernel_.x - 1);
          std::vector<const float*> rows(taps), lines(block.y.size() + kernel_.y - 1);

          const auto sum_along_z = [&](Index line) -> const float* {
            const Index y = window.origin.y + block.y.begin + line, z = window.origin.z + block.z;
            if (border_index(y, in.extent.y, window.border) == outside) return fill_after_z.data();
            for (std::size_t i = 0; i < z_.places.size(); ++i) {
              const float* row = extended_row(in, y, z + z_.places[i], window.border);
              rows[i] = row != nullptr ? row : fill.data();
            }
            if (kernel_.z == 1) return rows[0];
            weighted_sum(z_.weights, rows.data(), width, ring[line]);
            return ring[line];
          };

          for (Index line = 0; line < std::ssize(lines); ++line) {
            lines[line] = sum_along_z(line);
            const Index top = line - (kernel_.y - 1);
            if (top < 0) continue;
            for (std::size_t i = 0; i < y_.places.size(); ++i) rows[i] = lines[top + y_.places[i]];
            weighted_sum(y_.weights, rows.data(), width, summed.data());
            extend_row(summed.data(), width, after_y, window.origin.x, std::ssize(extended),
                       extended.data());
            for (std::size_t i = 0; i < x_.places.size(); ++i) rows[i] = &extended[x_.places[i]];
            weighted_sum(x_.weights, rows.data(), out.extent.x,
                         out.row(block.y.begin + top, block.z));
          }
        });
  }

  Index work_bytes(Extent in, Extent /*out*/) const override {
    return kernel_.z > 1 ? thread_count() * volume_bytes({in.x, kernel_.y, 1}) : 0;
  }

 private:
  Factors factors_;
  Extent kernel_;
  SparseTaps x_, y_, z_;
};

double milliseconds(Extent out, double nanoseconds_each) {
  return static_cast<double>(out.voxels()) * nanoseconds_each * 1e-6;
}

}  // namespace

std::unique_ptr<Correlator> CpuCorrelation::make_direct(const Taps& taps) {
  return std::make_unique<Direct>(taps);
}

std::unique_ptr<Correlator> CpuCorrelation::make_separable(const Factors& factors) {
  return std::make_unique<Separable>(factors);
}

double CpuCorrelation::direct_ms(Extent kernel, Extent out) const {
  return milliseconds(
      out, 0.4 + 0.1 * static_cast<double>(kernel.z) + 0.03 * static_cast<double>(kernel.voxels()));
}

double CpuCorrelation::separable_ms(Extent kernel, Extent out) const {
  return milliseconds(out, 0.5 + 0.03 * static_cast<double>(kernel.x) +
                               0.05 * static_cast<double>(kernel.y + kernel.z - 1));
}

}  // namespace gpuimg
