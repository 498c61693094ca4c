#include "core/ops/peak_finder.hpp"

#include <algorithm>
#include <utility>

#include "core/ops/peak_primitives.hpp"

namespace gpuimg {
namespace {

PeakRule cut_to(PeakRule rule, Extent whole) {
  for (int axis = 0; axis < 3; ++axis) {
    rule.radius[axis] = std::min(rule.radius[axis], whole[axis] - 1);
  }
  return rule;
}

}  // namespace

PeakFinder::PeakFinder(Backend& backend, Extent whole, const PeakRule& rule)
    : backend_(backend), whole_(whole), rule_(cut_to(rule, whole)), plateaus_(whole, rule_.radius) {
  // About half the radius, so that a voxel's own block lies in its box, and few others do.
  for (int axis = 0; axis < 3; ++axis) {
    const auto side = static_cast<unsigned>(std::min<Index>((rule_.radius[axis] + 3) / 2, 32));
    block_bits_[axis] = static_cast<int>(std::bit_width(side)) - 1;
  }
}

// A plateau's member must know whether its neighbours are candidates, which takes two voxels.
Offset PeakFinder::halo() const {
  const auto along = [](Index radius) { return radius == 1 ? 2 : radius; };
  return {0, along(rule_.radius.y), along(rule_.radius.z)};
}

Extent PeakFinder::block_grid(Extent values) const {
  for (int axis = 0; axis < 3; ++axis)
    values[axis] = ceil_div(values[axis], 1 << block_bits_[axis]);
  return values;
}

Index PeakFinder::work_bytes(Extent slab) const {
  if (slab.voxels() > std::numeric_limits<std::uint32_t>::max()) return Index{1} << 62;
  const Extent values = with_halo(slab, halo(), whole_);
  // White noise has a peak in every ninth pixel, and sorting takes a second list.
  const Index lists = 2 * slab.voxels();
  return values.rows() * ceil_div(values.x, word_bits) * Index{sizeof(Word)} +
         volume_bytes(block_grid(values)) + lists;
}

void PeakFinder::add(Frame& frame, View<const float> values, const Slab& own) {
  PeakPrimitives& primitives = backend_.peaks();
  const Slab held = with_halo(own, halo(), whole_);
  const Extent extent = own.extent(whole_.x);
  const Index first_row =
      (own.z.begin - held.z.begin) * values.extent.y + own.y.begin - held.y.begin;
  const float sign = rule_.minima ? -1 : 1;
  PeakScan scan{.in = values,
                .radius = rule_.radius,
                .sign = sign,
                .threshold = rule_.threshold ? sign * *rule_.threshold : lowest_value,
                .own_rows = {first_row, first_row + extent.rows()},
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

  KeyList lone = make_list(extent.voxels() / 24), runs = make_list(extent.voxels() / 48);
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

  const Index first_voxel = (own.z.begin * whole_.y + own.y.begin) * whole_.x;
  add_runs(scan, runs.keys.first(counts.runs), std::move(counts.run_samples), first_voxel);
  if (extent == whole_) return finish_in_back_end(frame, scan, lone.keys, counts.lone_peaks);
  add_peaks(frame, scan, lone.keys.first(counts.lone_peaks), first_voxel);
  if (first_voxel + extent.voxels() == whole_.voxels()) finish_on_host();
}

PeakFinder::KeyList PeakFinder::make_list(Index count) {
  Buffer memory = backend_.memory().allocate(count * Index{sizeof(SortKey)});
  const std::span keys(as<SortKey>(memory), count);
  return {std::move(memory), keys};
}

std::vector<PeakSample> PeakFinder::samples(const PeakScan& scan, std::span<const SortKey> keys,
                                            int shift) {
  const Buffer out = backend_.memory().allocate(std::ssize(keys) * Index{sizeof(PeakSample)});
  backend_.peaks().sample(scan, keys, shift, as<PeakSample>(out));
  return backend_.to_host(as<PeakSample>(out), std::ssize(keys));
}

void PeakFinder::add_runs(const PeakScan& scan, std::span<SortKey> keys,
                          std::vector<PeakSample> sampled, Index first_voxel) {
  const bool are_few = std::ssize(keys) <= few_runs;
  if (!are_few) backend_.sort(keys);
  if (sampled.size() < keys.size()) sampled = samples(scan, keys, run_index_shift);
  if (are_few) std::ranges::sort(sampled, {}, &PeakSample::key);
  for (const PeakSample& run : sampled) plateaus_.add(first_voxel, Run::of(run.key), run);
}

void PeakFinder::add_peaks(Frame& frame, const PeakScan& scan, std::span<const SortKey> keys,
                           Index first_voxel) {
  if (keys.empty()) return;
  const auto sampled = rule_.subvoxel ? samples(scan, keys, 0) : std::vector<PeakSample>{};
  frame.downloading([&] {
    for (std::size_t i = 0; const SortKey key : backend_.to_host(keys.data(), std::ssize(keys))) {
      Peak& peak = peaks_.emplace_back(Peak{first_voxel + low_half(key), score_of(key)});
      if (rule_.subvoxel) peak.shift = sampled[i++].shift;
    }
  });
}

void PeakFinder::finish_in_back_end(Frame& frame, const PeakScan& scan, std::span<SortKey> list,
                                    Index count) {
  const std::vector<Peak> flat = plateaus_.finish();
  std::vector<SortKey> keys(flat.size());
  std::ranges::transform(flat, keys.begin(), [](const Peak& peak) {
    return best_first_key(peak.value, static_cast<std::uint32_t>(peak.voxel));
  });
  if (!keys.empty())
    backend_.upload(keys.data(), &list[count], std::ssize(keys) * Index{sizeof(SortKey)});
  list = list.first(count + keys.size());
  backend_.sort(list);
  add_peaks(frame, scan, list, 0);
  if (!rule_.subvoxel) return;
  for (Peak& peak : peaks_) {
    const auto same = std::ranges::lower_bound(flat, peak.voxel, {}, &Peak::voxel);
    if (same != flat.end() && same->voxel == peak.voxel) peak.shift = same->shift;
  }
}

void PeakFinder::finish_on_host() {
  std::ranges::copy(plateaus_.finish(), std::back_inserter(peaks_));
  std::ranges::sort(peaks_, [](const Peak& a, const Peak& b) {
    return a.value != b.value ? a.value > b.value : a.voxel < b.voxel;
  });
}

Points PeakFinder::take_points(Frame& frame) {
  const auto point_of = [&](const Peak& peak) {
    const Offset voxel = voxel_at(peak.voxel, whole_);
    const auto along = [&](int axis) {
      return static_cast<double>(voxel[axis]) + (rule_.subvoxel ? peak.shift[axis] : 0);
    };
    const float score = rule_.minima ? -peak.value : peak.value;
    return Point{along(0), along(1), along(2), score == 0 ? 0 : score};
  };
  Points points;
  frame.downloading([&] {
    points.resize(peaks_.size());
    std::ranges::transform(std::exchange(peaks_, {}), points.begin(), point_of);
  });
  return points;
}

}  // namespace gpuimg
