#include "core/cpu/peaks.hpp"

#include <atomic>
#include <vector>

#include "core/base/parallel.hpp"
#include "core/cpu/row_maxima.hpp"

namespace gpuimg {
namespace {

struct OneThread {
  static constexpr unsigned size = 1;
  static unsigned rank() { return 0; }
  static Word ballot(bool vote) { return vote ? 1 : 0; }

  template <class Visit>
  static void for_each(const StepBox& box, Visit visit) {
    for (int z = box.first[2]; z <= box.last[2]; ++z) {
      for (int y = box.first[1]; y <= box.last[1]; ++y) {
        for (int x = box.first[0]; x <= box.last[0]; ++x) visit(Steps{x, y, z});
      }
    }
  }
};

void list_rows(View<const float> in, Range y, Range z, std::vector<const float*>& rows) {
  rows.clear();
  for (Index k = std::max<Index>(z.begin, 0); k < std::min(z.end, in.extent.z); ++k) {
    for (Index j = std::max<Index>(y.begin, 0); j < std::min(y.end, in.extent.y); ++j) {
      rows.push_back(in.row(j, k));
    }
  }
}

void examine_row(const PeakScan& scan, Index y, Index z, std::vector<SortKey>& lone,
                 std::vector<SortKey>& runs) {
  const auto word_at = [&, words = scan.words(y, z)](Index x) {
    return words[x / word_bits] & bits_within(scan.own, {x, y, z});
  };
  const auto is_flat = [&](Index x) {
    return x < scan.in.extent.x && is_inside_plateau(scan, {x, y, z}, word_at(x));
  };
  for (Offset p{0, y, z}; p.x < scan.in.extent.x; p.x += word_bits) {
    if (scan.words(y, z)[p.x / word_bits] == 0 || word_at(p.x) == 0) continue;
    if (is_flat(p.x)) {
      const Offset first = p;
      while (p.x - first.x < (1 << 20) && is_flat(p.x + word_bits)) p.x += word_bits;
      const Index length = std::min(p.x + word_bits, scan.in.extent.x) - first.x;
      runs.push_back(Run{scan.index_of(first), static_cast<std::uint32_t>(length)}.key());
      continue;
    }
    Verdicts verdicts = inspect_neighbours(scan, p, word_at(p.x));
    for (Word rest = verdicts.to_search(scan); rest != 0; rest &= rest - 1) {
      const int bit = lowest_bit(rest);
      verdicts.note(bit, find_rival(scan, {p.x + bit, y, z}, (verdicts.has_equal >> bit & 1) != 0,
                                    OneThread{}));
    }
    for_each_lone_peak(scan, p, verdicts, [&](SortKey key) { lone.push_back(key); });
    for_each_run(scan, p, verdicts, [&](const Run& run) { runs.push_back(run.key()); });
  }
}

void append(std::vector<SortKey>& keys, std::span<SortKey> list, std::atomic<Index>& count) {
  const Index at = count.fetch_add(std::ssize(keys));
  if (at + std::ssize(keys) <= std::ssize(list)) std::ranges::copy(keys, list.begin() + at);
  keys.clear();
}

}  // namespace

Buffer CpuPeaks::mark_candidates(PeakScan& scan) {
  const Extent extent = scan.in.extent;
  const auto step = [&](int axis) { return std::min<Index>(scan.radius[axis], 1); };
  parallel_ranges(extent.rows(), extent.x, [&](Range part) {
    std::vector<float> maxima(extent.x + 2, lowest_value);
    std::vector<const float*> rows;
    for (Index row = part.begin; row < part.end; ++row) {
      const Index y = row % extent.y, z = row / extent.y;
      list_rows(scan.in, {y - step(1), y + step(1) + 1}, {z - step(2), z + step(2) + 1}, rows);
      take_row_maxima(rows, scan.sign, extent.x, &maxima[1]);
      mark_row(scan.in.row(y, z), &maxima[1], step(0), scan.sign, scan.threshold, extent.x,
               scan.words(y, z));
    }
  });
  return {};
}

void CpuPeaks::take_block_maxima(const PeakScan& scan) {
  const Extent blocks = scan.block_maxima.extent;
  const auto stretch = [&](int axis, Index block) {
    return Range{block << scan.block_bits[axis], (block + 1) << scan.block_bits[axis]};
  };
  parallel_ranges(blocks.rows(), scan.in.extent.voxels() / blocks.rows(), [&](Range part) {
    std::vector<float> maxima(stretch(0, blocks.x).begin, lowest_value);
    std::vector<const float*> rows;
    for (Index row = part.begin; row < part.end; ++row) {
      list_rows(scan.in, stretch(1, row % blocks.y), stretch(2, row / blocks.y), rows);
      take_row_maxima(rows, scan.sign, scan.in.extent.x, maxima.data());
      float* out = scan.block_maxima.row(row);
      for (Index x = 0; x < blocks.x; ++x) {
        out[x] = *std::max_element(maxima.begin() + stretch(0, x).begin,
                                   maxima.begin() + stretch(0, x).end);
      }
    }
  });
}

PeakCounts CpuPeaks::examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                             std::span<SortKey> runs) {
  std::atomic<Index> lone_count = 0, run_count = 0;
  parallel_ranges(scan.own_rows().size(), scan.in.extent.x, [&](Range part) {
    std::vector<SortKey> my_lone, my_runs;
    for (Index i = part.begin; i < part.end; ++i) {
      const Index row = scan.own_rows().begin + i;
      examine_row(scan, row % scan.in.extent.y, row / scan.in.extent.y, my_lone, my_runs);
      if (i + 1 < part.end && my_lone.size() + my_runs.size() < 4096) continue;
      append(my_lone, lone_peaks, lone_count);
      append(my_runs, runs, run_count);
    }
  });
  return {lone_count, run_count, {}};
}

void CpuPeaks::apply(const PeakStep& step) {
  std::visit(
      [](const auto& chosen) {
        parallel_ranges(chosen.count, 16, [&](Range part) {
          for (Index i = part.begin; i < part.end; ++i) chosen(i);
        });
      },
      step);
}

}  // namespace gpuimg
