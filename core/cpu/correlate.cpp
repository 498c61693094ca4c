#include "core/cpu/correlate.hpp"

#include "core/base/memory.hpp"
#include "core/base/parallel.hpp"
#include "core/cpu/extend_row.hpp"
#include "core/cpu/line_filter.hpp"
#include "core/cpu/workers.hpp"

namespace gpuimg {
namespace {

constexpr Index group = LineFilter::most_outputs;  // Rows that are made together.

// The last few extended rows, so that each is made once while the filter moves down a band.
class RowRing {
 public:
  RowRing(Index rows, Index width)
      : rows_(rows),
        pitch_(round_up(width, 16) + 16),
        values_(allocate_host(rows * pitch_ * Index{sizeof(float)})) {}
  float* operator[](Index row) {
    return reinterpret_cast<float*>(values_.get()) + row % rows_ * pitch_;
  }

 private:
  Index rows_;
  Index pitch_;  // No power of two, or the rows would fight for the same cache sets.
  HostMemory values_;
};

// The output in blocks of a few hundred rows, which repeat little of each other's halo.
class Blocks {
 public:
  struct Block {
    Range x, y, z;
  };

  Blocks(Extent out, Index width, Index depth, Index halo_rows)
      : out_(out), width_(width), depth_(depth) {
    const Index wanted =
        ceil_div(Index{4} * thread_count(), ceil_div(out.z, depth) * ceil_div(out.x, width));
    const Index height = std::clamp(ceil_div(out.y, wanted), std::max<Index>(halo_rows, 8),
                                    std::max<Index>(16 * halo_rows, 256));
    height_ = round_up(ceil_div(out.y, ceil_div(out.y, height)), group);
  }

  // Neighbours along z come one after the other, since they read the same rows.
  template <class Work>
  void for_each(Index taps, Index most_workers, Work work) const {
    const Index across = ceil_div(out_.x, width_), layers = ceil_div(out_.z, depth_);
    const Index cost = std::min(width_, out_.x) * height_ * ceil_div(taps, 8);
    const auto stretch = [](Index index, Index length, Index end) {
      return Range{index * length, std::min((index + 1) * length, end)};
    };
    const Index count = across * ceil_div(out_.y, height_) * layers;
    const Index share = most_workers < thread_count() ? ceil_div(count, most_workers) : 1;
    parallel_ranges(ceil_div(count, share), cost * share, [&](Range part) {
      for (Index i = part.begin * share; i < std::min(part.end * share, count); ++i) {
        work(Block{stretch(i / layers % across, width_, out_.x),
                   stretch(i / layers / across, height_, out_.y),
                   stretch(i % layers, depth_, out_.z)});
      }
    });
  }

 private:
  Extent out_;
  Index width_, depth_, height_;
};

// Moves down `height` output rows. Calls make_line(i) once for each input row just before it is
// needed, and make_rows(top, count) for each group of outputs.
template <class MakeLine, class MakeRows>
void march(Index height, Index kernel_height, MakeLine make_line, MakeRows make_rows) {
  for (Index top = 0, line = 0; top < height; top += group) {
    const Index count = std::min(group, height - top);
    for (; line < top + count + kernel_height - 1; ++line) make_line(line);
    make_rows(top, count);
  }
}

class Direct final : public Correlator {
 public:
  explicit Direct(const Taps& taps)
      : kernel_(taps.extent), filter_(taps), strip_(kernel_.rows() <= 17 ? 4128 : 528) {}

  void run(View<const float> in, const Window& window, View<float> out) override {
    // Columns whose taps all lie inside are read in place. The edges are wide enough for vectors.
    constexpr Index edge = 48;
    const Index begin = std::max<Index>(-window.origin.x, edge);
    const Index end = std::min(in.extent.x - kernel_.x + 1 - window.origin.x, out.extent.x - edge);
    Blocks(out.extent, strip_, 1, kernel_.y)
        .for_each(kernel_.voxels(), thread_count(), [&](const auto& block) {
          const Range inside{std::max(begin, block.x.begin), std::min(end, block.x.end)};
          if (inside.size() < edge) return filter(in, window, block, out);
          for (const Range x :
               {Range{block.x.begin, inside.begin}, inside, Range{inside.end, block.x.end}}) {
            if (x.size() > 0) filter(in, window, {x, block.y, block.z}, out);
          }
        });
  }

  Index work_bytes(Extent /*in*/, Extent /*out*/) const override { return 0; }

 private:
  void filter(View<const float> in, const Window& window, const Blocks::Block& block,
              View<float> out) const {
    const Index first = window.origin.x + block.x.begin, width = block.x.size() + kernel_.x - 1;
    const bool in_place = first >= 0 && first + width <= in.extent.x;
    RowRing ring((kernel_.y + group - 1) * kernel_.z, width);
    std::vector<const float*> lines, rows;
    const auto extend = [&](Index y) {
      for (Index z = 0; z < kernel_.z; ++z) {
        const float* row = extended_row(in, window.origin.y + block.y.begin + y,
                                        window.origin.z + block.z.begin + z, window.border);
        if (in_place && row != nullptr) {
          lines.push_back(row + first);
          continue;
        }
        float* line = ring[y * kernel_.z + z];
        extend_row(row, in.extent.x, window, first, width, line);
        lines.push_back(line);
      }
    };
    march(block.y.size(), kernel_.y, extend, [&](Index top, Index count) {
      std::array<float*, group> outs{};
      for (Index k = 0; k < count; ++k) {
        outs[k] = out.row(block.y.begin + top + k, block.z.begin) + block.x.begin;
      }
      filter_.apply(&lines[top * kernel_.z], block.x.size(), std::span(outs).first(count), rows);
    });
  }

  Extent kernel_;
  LineFilter filter_;
  Index strip_;  // Long rows stream best from memory; a deep kernel wants its ring near the core.
};

// z, then y, then x, a few rows at a time: nothing between the passes leaves the cache.
class Separable final : public Correlator {
 public:
  Separable(const Factors& factors, const MemoryPool& memory)
      : memory_(memory),
        factors_(factors),
        kernel_(extent_of(factors)),
        x_({{kernel_.x, 1, 1}, factors[0]}),
        y_({{1, kernel_.y, 1}, factors[1]}),
        z_({{1, kernel_.z, 1}, factors[2]}) {}

  void run(View<const float> in, const Window& window, View<float> out) override {
    const Index width = in.extent.x;
    const std::vector<float> fill(width, window.fill);
    const std::vector<float> fill_after_z(width, filtered_fill(window.fill, factors_[2]));
    const Window after_y{window.origin, window.border, filtered_fill(fill_after_z[0], factors_[1])};
    const bool deep = kernel_.z > 1;

    const Blocks blocks(out.extent, out.extent.x, deep ? group : 1, deep ? kernel_.y : 1);
    const Index workers = deep ? affordable_workers(memory_, ring_bytes(width)) : thread_count();
    blocks.for_each(kernel_.x + kernel_.y + kernel_.z, workers, [&](const auto& block) {
      const Index depth = block.z.size(), extended_width = out.extent.x + kernel_.x - 1;
      RowRing ring(deep ? (kernel_.y + group - 1) * depth : 0, width), summed(group, width);
      RowRing extended(1, extended_width);
      std::vector<const float*> planes(kernel_.z + depth - 1), rows;
      std::array<std::vector<const float*>, group> lines;  // For each of the block's planes.

      const auto along_z = [&](Index line) {
        const Index y = window.origin.y + block.y.begin + line;
        const bool is_fill = border_index(y, in.extent.y, window.border) == outside;
        for (Index z = 0; z < std::ssize(planes); ++z) {
          const float* row =
              extended_row(in, y, window.origin.z + block.z.begin + z, window.border);
          planes[z] = row != nullptr ? row : fill.data();
        }
        if (!deep) return lines[0].push_back(planes[0]);
        std::array<float*, group> outs{};
        for (Index z = 0; z < depth; ++z) {
          outs[z] = ring[line * depth + z];
          lines[z].push_back(is_fill ? fill_after_z.data() : outs[z]);
        }
        if (!is_fill) z_.apply(planes.data(), width, std::span(outs).first(depth), rows);
      };
      const std::array sums{summed[0], summed[1], summed[2], summed[3]};
      float* const line = extended[0];
      march(block.y.size(), kernel_.y, along_z, [&](Index top, Index count) {
        for (Index z = 0; z < depth; ++z) {
          y_.apply(&lines[z][top], width, std::span(sums).first(count), rows);
          for (Index k = 0; k < count; ++k) {
            extend_row(sums[k], width, after_y, window.origin.x, extended_width, line);
            x_.apply(&line, out.extent.x,
                     std::array{out.row(block.y.begin + top + k, block.z.begin + z)}, rows);
          }
        }
      });
    });
  }

  Index work_bytes(Extent in, Extent /*out*/) const override {
    return kernel_.z > 1 ? affordable_workers(memory_, ring_bytes(in.x)) * ring_bytes(in.x) : 0;
  }

 private:
  Index ring_bytes(Index width) const { return volume_bytes({width, kernel_.y + group, group}); }

  const MemoryPool& memory_;
  Factors factors_;
  Extent kernel_;
  LineFilter x_, y_, z_;
};

double milliseconds(Extent out, double nanoseconds_each) {
  return static_cast<double>(out.voxels()) * nanoseconds_each * 1e-6;
}

}  // namespace

std::unique_ptr<Correlator> CpuCorrelation::make_direct(const Taps& taps) {
  return std::make_unique<Direct>(taps);
}

std::unique_ptr<Correlator> CpuCorrelation::make_separable(const Factors& factors) {
  return std::make_unique<Separable>(factors, memory_);
}

double CpuCorrelation::direct_ms(Extent kernel, Extent out) const {
  const bool shares_loads = kernel.y > 1 && kernel.voxels() <= Index{taps_per_part};
  const double per_tap = shares_loads ? 0.033 : kernel.z > 1 ? 0.08 : 0.055;
  return milliseconds(out, 0.4 + 0.4 * static_cast<double>(kernel.z) +
                               per_tap * static_cast<double>(kernel.voxels()));
}

double CpuCorrelation::separable_ms(Extent kernel, Extent out) const {
  return milliseconds(out, 1 + 0.055 * static_cast<double>(kernel.x + kernel.y) +
                               0.1 * static_cast<double>(kernel.z - 1));
}

}  // namespace gpuimg
