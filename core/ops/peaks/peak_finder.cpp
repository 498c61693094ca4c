#include "core/ops/peaks/peak_finder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <limits>

namespace gpuimg {
namespace {

PeakRule cut_to(PeakRule rule, Extent whole) {
  for (int axis = 0; axis < 3; ++axis) {
    rule.radius[axis] = std::min(rule.radius[axis], whole[axis] - 1);
  }
  return rule;
}

}  // namespace

PeakFinder::PeakFinder(Workspace& work, Source& source, const PeakRule& rule)
    : work_(work),
      backend_(work.backend),
      source_(source),
      whole_(source.info().extent),
      rule_(cut_to(rule, whole_)),
      plateaus_(whole_, rule_.radius) {
  for (int axis = 0; axis < 3; ++axis) {
    const Index radius = rule_.radius[axis];
    // A plateau's member must know whether its neighbours are candidates, which takes two voxels.
    halo_[axis] = radius == 1 ? 2 : radius;
    // About half the radius, so that a voxel's own block lies in its box, and few others do.
    const auto side = static_cast<unsigned>(std::min<Index>((radius + 3) / 2, 32));
    block_bits_[axis] = static_cast<int>(std::bit_width(side)) - 1;
  }
}

Demand PeakFinder::demand_on_source(const Demand& demand) const {
  return demand.of(with_halo(demand.block, halo_, whole_),
                   demand.block == whole_ ? Order::tiled : Order::overlapping);
}

Extent PeakFinder::block_grid(Extent values) const {
  for (int axis = 0; axis < 3; ++axis)
    values[axis] = ceil_div(values[axis], 1 << block_bits_[axis]);
  return values;
}

Cost PeakFinder::cost(const Demand& demand) const {
  const Demand wanted = demand_on_source(demand);
  const Extent values = wanted.block;
  // White noise has a peak in every ninth pixel, and sorting takes a second list.
  const Index lists = 2 * demand.block.voxels();
  const Index marks = values.rows() * ceil_div(values.x, word_bits) * Index{sizeof(Word)};
  const bool is_numbered = values.voxels() <= std::numeric_limits<std::uint32_t>::max();
  return source_.cost(wanted).then(
      0, is_numbered ? marks + volume_bytes(block_grid(values)) + lists : Cost::impossible,
      work_.compute_ms(2e-6 * real(wanted.extent().voxels())));
}

std::vector<Peak> PeakFinder::find(const Demand& demand, Index frame,
                                   const std::function<float()>& threshold) {
  const std::vector<Box> boxes = cut(whole_, demand.block, frame);
  std::vector<Box> wanted(boxes.size());
  std::ranges::transform(boxes, wanted.begin(),
                         [&](const Box& own) { return with_halo(own, halo_, whole_); });
  source_.expect(demand_on_source(demand), std::move(wanted));
  plateaus_ = {whole_, rule_.radius};
  float least = !rule_.threshold ? lowest_value
                : rule_.minima   ? -*rule_.threshold
                                 : *rule_.threshold;
  for (const Box& own : boxes) {
    held_ = with_halo(own, halo_, whole_);
    const Volume values = source_.read(held_, 0);
    search(values.view, own, threshold ? threshold() : least);
    if (boxes.size() == 1) return std::exchange(peaks_, {});
    if (own.x.end == whole_.x && (own.y.end == whole_.y || own.z.size() == 1)) join_runs();
    if (rule_.max_count == 0 || std::ssize(peaks_) < 2 * rule_.max_count) continue;
    // A later peak of the same value may still come first in file order.
    keep_best();
    least = std::max(least, std::nextafter(peaks_.back().value, lowest_value));
  }
  std::ranges::copy(plateaus_.finish(), std::back_inserter(peaks_));
  keep_best();
  return std::exchange(peaks_, {});
}

void PeakFinder::search(View<const float> values, const Box& own, float threshold) {
  PeakPrimitives& primitives = backend_.peaks();
  PeakScan scan{.in = values,
                .radius = rule_.radius,
                .sign = rule_.minima ? -1.0F : 1.0F,
                .threshold = threshold,
                .own = own.within(held_),
                .block_bits = block_bits_};
  const Buffer candidates =
      backend_.memory().allocate(values.extent.rows() * scan.row_words() * Index{sizeof(Word)});
  scan.candidates = as<Word>(candidates);
  const Buffer hints = primitives.mark_candidates(scan);
  Volume blocks;
  if (std::max({rule_.radius.x, rule_.radius.y, rule_.radius.z}) > 1) {
    blocks = backend_.make_volume(block_grid(values.extent));
    scan.block_maxima = blocks.view;
    primitives.take_block_maxima(scan);
  }

  KeyList lone = make_list(own.extent().voxels() / 24),
          runs = make_list(own.extent().voxels() / 48);
  PeakCounts counts = primitives.examine(scan, lone.keys, runs.keys);
  // Each run may become a peak that joins the lone ones.
  if (counts.lone_peaks + counts.runs > std::ssize(lone.keys) ||
      counts.runs > std::ssize(runs.keys)) {
    lone = {};
    runs = {};
    lone = make_list(counts.lone_peaks + counts.runs);
    runs = make_list(counts.runs);
    counts = primitives.examine(scan, lone.keys, runs.keys);
  }

  add_runs(scan, runs.keys.first(counts.runs), std::move(counts.run_samples));
  if (own.extent() == whole_) return finish_in_back_end(scan, lone.keys, counts.lone_peaks);
  add_peaks(scan, lone.keys.first(counts.lone_peaks));
}

PeakFinder::KeyList PeakFinder::make_list(Index count) {
  Buffer memory = backend_.memory().allocate(count * Index{sizeof(SortKey)});
  const std::span keys(as<SortKey>(memory), count);
  return {std::move(memory), keys};
}

// From the block in hand to the frame.
Index PeakFinder::voxel_of(std::uint32_t index) const {
  if (held_.extent() == whole_) return index;
  const Offset p = voxel_at(index, held_.extent());
  return ((held_.z.begin + p.z) * whole_.y + held_.y.begin + p.y) * whole_.x + held_.x.begin + p.x;
}

std::vector<PeakSample> PeakFinder::samples(const PeakScan& scan, std::span<const SortKey> keys,
                                            int shift) {
  const Buffer out = backend_.memory().allocate(std::ssize(keys) * Index{sizeof(PeakSample)});
  backend_.peaks().sample(scan, keys, shift, as<PeakSample>(out));
  return backend_.to_host(as<PeakSample>(out), std::ssize(keys));
}

void PeakFinder::add_runs(const PeakScan& scan, std::span<SortKey> keys,
                          std::vector<PeakSample> sampled) {
  if (std::ssize(keys) > few_runs) backend_.sort(keys);
  if (sampled.size() < keys.size()) sampled = samples(scan, keys, run_index_shift);
  for (const PeakSample& run : sampled) runs_.emplace_back(voxel_of(Run::of(run.key).first), run);
}

void PeakFinder::join_runs() {
  const auto voxel = &std::pair<Index, PeakSample>::first;
  if (!std::ranges::is_sorted(runs_, {}, voxel)) std::ranges::sort(runs_, {}, voxel);
  for (const auto& [begin, run] : runs_) plateaus_.add(begin, run);
  runs_.clear();
}

void PeakFinder::add_peaks(const PeakScan& scan, std::span<SortKey> keys) {
  if (keys.empty()) return;
  backend_.sort(keys);
  if (rule_.max_count > 0) keys = keys.first(std::min(rule_.max_count, std::ssize(keys)));
  const auto sampled = rule_.subvoxel ? samples(scan, keys, 0) : std::vector<PeakSample>{};
  work_.clock.time(&StageTimes::download, [&] {
    for (std::size_t i = 0; const SortKey key : backend_.to_host(keys.data(), std::ssize(keys))) {
      Peak& peak = peaks_.emplace_back(Peak{voxel_of(low_half(key)), score_of(key)});
      if (rule_.subvoxel) peak.shift = sampled[i++].shift;
    }
  });
}

void PeakFinder::finish_in_back_end(const PeakScan& scan, std::span<SortKey> list, Index count) {
  join_runs();
  const std::vector<Peak> flat = plateaus_.finish();
  std::vector<SortKey> keys(flat.size());
  std::ranges::transform(flat, keys.begin(), [](const Peak& peak) {
    return best_first_key(peak.value, static_cast<std::uint32_t>(peak.voxel));
  });
  if (!keys.empty())
    backend_.upload(keys.data(), &list[count], std::ssize(keys) * Index{sizeof(SortKey)});
  add_peaks(scan, list.first(count + keys.size()));
  if (!rule_.subvoxel) return;
  for (Peak& peak : peaks_) {
    const auto same = std::ranges::lower_bound(flat, peak.voxel, {}, &Peak::voxel);
    if (same != flat.end() && same->voxel == peak.voxel) peak.shift = same->shift;
  }
}

void PeakFinder::keep_best() {
  std::ranges::sort(peaks_, [](const Peak& a, const Peak& b) {
    return a.value != b.value ? a.value > b.value : a.voxel < b.voxel;
  });
  if (rule_.max_count > 0) peaks_.resize(std::min(rule_.max_count, std::ssize(peaks_)));
}

Points PeakFinder::to_points(const std::vector<Peak>& peaks) {
  const auto point_of = [&](const Peak& peak) {
    const Offset voxel = voxel_at(peak.voxel, whole_);
    const auto along = [&](int axis) {
      return real(voxel[axis]) + (rule_.subvoxel ? peak.shift[axis] : 0);
    };
    const float score = rule_.minima ? -peak.value : peak.value;
    return Point{along(0), along(1), along(2), score == 0 ? 0 : score};
  };
  Points points;
  work_.clock.time(&StageTimes::download, [&] {
    points.resize(peaks.size());
    std::ranges::transform(peaks, points.begin(), point_of);
  });
  return points;
}

}  // namespace gpuimg
