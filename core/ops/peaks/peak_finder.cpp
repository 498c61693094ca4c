#include "core/ops/peaks/peak_finder.hpp"

#include <bit>
#include <cmath>
#include <iterator>
#include <limits>

#include "core/base/parallel.hpp"
#include "core/base/parallel_sort.hpp"
#include "core/ops/peaks/thinning.hpp"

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

Extent PeakFinder::stack_of(Index frames) const {
  return {whole_.x, whole_.y, frames == 1 ? whole_.z : frames * (whole_.z + rule_.radius.z)};
}

Cost PeakFinder::cost(const Demand& demand) const {
  const Demand wanted = demand_on_source(demand);
  const Extent values = demand.frames > 1 ? stack_of(demand.frames) : wanted.block;
  const Index stack = values == wanted.extent() ? 0 : volume_bytes(values);
  // Noise in integers has a peak or a run in every ninth pixel, and each needs some 30 bytes.
  const Index lists = (rule_.radius.z == 0 ? 4 : 3) * demand.extent().voxels();
  const Index marks = values.rows() * ceil_div(values.x, word_bits) * Index{sizeof(Word)};
  const bool is_numbered = values.voxels() <= std::numeric_limits<std::uint32_t>::max();
  return source_.cost(wanted).then(
      0, is_numbered ? stack + marks + volume_bytes(block_grid(values)) + lists : Cost::impossible,
      work_.compute_ms(2e-6 * real(values.voxels())));
}

std::vector<PeakFinder::Peaks> PeakFinder::find(const Demand& demand, Range frames,
                                                const Hooks& hooks) {
  start(frames.size());
  if (const Checkpoints* saved = work_.checkpoints) {
    join_blocks(saved->finished(frames.begin), [&](const Box& own) {
      BlockRecord record = saved->load(own);
      record.append_to(peaks_);
      record.append_to(flat_);
      record.append_to(open_);
      if (hooks.load) hooks.load(own, record);
    });
    return by_frame();
  }
  std::vector<Box> boxes = cut(whole_, demand.block, frames.begin);
  boxes.front().frames = frames_;
  expect(demand, boxes);
  if (boxes.size() > 1) {
    join_blocks(boxes, [&](const Box& own) { search_block(own, hooks); });
    return by_frame();
  }
  const Volume values = stacked(source_.read(boxes.front(), 0), frames_);
  held_ = Box::whole(searched_);
  search(values.view, held_, hooks.threshold ? hooks.threshold() : least_);
  return by_frame();
}

void PeakFinder::save_blocks(const Demand& demand, const std::vector<Box>& boxes,
                             const Hooks& hooks) {
  expect(demand, boxes);
  for (const Box& own : boxes) {
    start(1);
    search_block(own, hooks);
    if (own.extent() == whole_) flat_.clear();  // They are among the peaks already.
    if (rule_.max_count > 0 && std::ssize(peaks_) >= rule_.max_count) drop_beyond_count();
    BlockRecord record;
    record.put(std::exchange(peaks_, {}));
    record.put(flat_);
    record.put(std::exchange(open_, {}));
    if (hooks.save) hooks.save(record);
    work_.clock.time(&StageTimes::write, [&] { work_.checkpoints->save(own, record); });
  }
}

void PeakFinder::start(Index frames) {
  frames_ = frames;
  searched_ = stack_of(frames_);
  plateaus_ = {searched_, rule_.radius};
  flat_.clear();
  least_ = !rule_.threshold ? lowest_value : rule_.minima ? -*rule_.threshold : *rule_.threshold;
}

void PeakFinder::expect(const Demand& demand, std::vector<Box> boxes) {
  for (Box& box : boxes) box = with_halo(box, halo_, whole_);
  source_.expect(demand_on_source(demand), std::move(boxes));
}

void PeakFinder::search_block(const Box& own, const Hooks& hooks) {
  held_ = with_halo(own, halo_, whole_);
  const Volume values = source_.read(held_, 0);
  const std::size_t peaks = peaks_.size(), flat = flat_.size(), open = open_.size();
  search(values.view, own, hooks.threshold ? hooks.threshold() : least_);
  if (!hooks.searched) return;
  std::vector<Index> voxels;
  for (const Peak& peak : std::span(peaks_).subspan(peaks)) voxels.push_back(peak.voxel);
  for (const Peak& peak : std::span(flat_).subspan(flat)) voxels.push_back(peak.voxel);
  for (const auto& run : std::span(open_).subspan(open)) voxels.push_back(run.first);
  hooks.searched(voxels);
}

// The boxes are in file order, so no run will come before the next one's first voxel.
void PeakFinder::join_blocks(const std::vector<Box>& boxes,
                             const std::function<void(const Box&)>& add) {
  for (const Box& own : boxes) {
    if (own.x.begin == 0 && (own.y.begin == 0 || own.z.size() == 1))
      join_open((own.z.begin * whole_.y + own.y.begin) * whole_.x);
    add(own);
    if (rule_.max_count > 0 && std::ssize(peaks_) >= 2 * rule_.max_count) drop_beyond_count();
  }
  join_open();
  finish_plateaus();
  peaks_.insert(peaks_.end(), flat_.begin(), flat_.end());
  keep_best();
}

// A later peak of the same value may still come first in file order.
void PeakFinder::drop_beyond_count() {
  keep_best();
  least_ = std::max(least_, std::nextafter(peaks_.back().value, lowest_value));
  std::erase_if(flat_, [&](const Peak& peak) { return peak.value <= least_; });
}

Volume PeakFinder::stacked(Volume frames, Index count) {
  if (frames.view.extent == searched_) return frames;
  Volume stack = backend_.make_volume(searched_);
  const View<float> rows = stack.view.planes_as_rows(count);
  const Box all = Box::whole(rows.extent);
  const View<float> gaps = rows.crop({all.x, {whole_.z, all.y.end}, all.z});
  backend_.combine(Combine::copy, frames.view.planes_as_rows(count),
                   rows.crop({all.x, {0, whole_.z}, all.z}));
  backend_.combine(Combine::set_to_nan, gaps, gaps);
  return stack;
}

void PeakFinder::search(View<const float> values, const Box& own, float threshold) {
  PeakPrimitives& primitives = backend_.peaks();
  Box inner = own;
  for (int axis = 0; axis < 3; ++axis) {
    inner[axis] = {own[axis].begin + (own[axis].begin > 0 ? 1 : 0),
                   own[axis].end - (own[axis].end < searched_[axis] ? 1 : 0)};
  }
  PeakScan scan{.in = values,
                .radius = rule_.radius,
                .sign = rule_.minima ? -1.0F : 1.0F,
                .threshold = threshold,
                .own = own.within(held_),
                .inner = inner.within(held_),
                .block_bits = block_bits_};
  const Index words = values.extent.rows() * scan.row_words();
  const Grid<Word> candidates(backend_.memory(), {words});
  scan.candidates = candidates.view.data;
  const Buffer hints = primitives.mark_candidates(scan);
  Volume blocks;
  if (has_boxes()) {
    blocks = backend_.make_volume(block_grid(values.extent));
    scan.block_maxima = blocks.view;
    primitives.take_block_maxima(scan);
    primitives.apply(DropOutshone{scan, words});
  }

  const Index room = own.extent().voxels() / (rule_.radius.z == 0 ? 8 : 16);
  KeyList lone = make_list(room), runs = make_list(room);
  PeakCounts counts = primitives.examine(scan, lone.keys, runs.keys);
  // Each run may become a peak that joins the lone ones.
  if (counts.lone_peaks + counts.runs > room) {
    lone = {};
    runs = {};
    lone = make_list(counts.lone_peaks + counts.runs);
    runs = make_list(counts.runs);
    counts = primitives.examine(scan, lone.keys, runs.keys);
  }

  const bool is_uncut = own.extent() == searched_;
  const std::span<SortKey> found = runs.keys.first(counts.runs);
  SortKey* const end = lone.keys.data() + counts.lone_peaks;
  Index appended = 0;
  if (counts.runs > few_runs) {
    appended = join_in_back_end(scan, found, is_uncut ? end : nullptr);
  } else {
    keep_open(counts.run_samples.size() == found.size() ? counts.run_samples
                                                        : samples(scan, found, run_index_shift));
  }
  if (is_uncut && counts.runs <= few_runs) {
    join_open();
    finish_plateaus();
    std::vector<SortKey> keys;
    for (const Peak& peak : flat_)
      keys.push_back(best_first_key(peak.value, static_cast<std::uint32_t>(peak.voxel)));
    appended = std::ssize(keys);
    if (appended > 0) backend_.upload(keys.data(), end, appended * Index{sizeof(SortKey)});
  }
  runs = {};
  add_peaks(scan, lone.keys.first(counts.lone_peaks + appended));
}

// The peaks among the plateaus go to `appended`, or where that is null to the host. Returns how
// many were appended.
Index PeakFinder::join_in_back_end(const PeakScan& scan, std::span<SortKey> runs,
                                   SortKey* appended) {
  PeakPrimitives& primitives = backend_.peaks();
  const Extent extent = scan.in.extent;
  const Index count = std::ssize(runs);
  const Range voxel_bits =
      Range{0, static_cast<Index>(std::bit_width(static_cast<std::uint64_t>(extent.voxels())))}
          .moved_by(run_index_shift);
  backend_.sort(runs, voxel_bits);
  const Grid<std::uint32_t> parents(backend_.memory(), {count}), flags(backend_.memory(), {count});
  Grid<std::array<RunForest::Sum, 4>> sums;
  if (rule_.subvoxel) sums = {backend_.memory(), {count}};
  const RunForest forest{runs.data(), parents.view.data, flags.view.data, sums.view.data};
  const KeyList list = make_list(count);
  const Buffer counter = backend_.to_back_end(std::vector<PlateauCounts>(1));
  primitives.apply(PlantRuns{forest, extent, scan.inner, count});
  primitives.apply(JoinRuns{forest, extent, rule_.radius, count});
  primitives.apply(GatherAtRoots{forest, extent, count});
  primitives.apply(ListPlateaus{forest, list.keys.data(), as<PlateauCounts>(counter), count});
  const PlateauCounts counts = backend_.to_host(as<PlateauCounts>(counter), 1).front();

  const std::span<SortKey> peaks = list.keys.first(counts.peaks),
                           open = list.keys.last(counts.open_runs);
  if (has_boxes() || rule_.subvoxel) backend_.sort(peaks, voxel_bits);
  if (appended == nullptr || rule_.subvoxel) {
    for (const PeakSample& peak : samples(scan, peaks, run_index_shift, &forest))
      flat_.push_back({voxel_of(high_half(peak.key)), peak.value, peak.shift});
  }
  backend_.sort(open, voxel_bits);
  keep_open(samples(scan, open, run_index_shift));
  return appended != nullptr ? thin_and_append(backend_, scan, peaks, appended) : 0;
}

void PeakFinder::keep_open(const std::vector<PeakSample>& runs) {
  for (const PeakSample& run : runs) open_.emplace_back(voxel_of(Run::of(run.key).first), run);
}

void PeakFinder::join_open(Index before) {
  constexpr auto voxel = &std::pair<Index, PeakSample>::first;
  std::ranges::sort(open_, {}, voxel);
  const auto end = std::ranges::lower_bound(open_, before, {}, voxel);
  for (const auto& [begin, run] : std::span(open_.begin(), end)) plateaus_.add(begin, run);
  open_.erase(open_.begin(), end);
}

// Leaves all plateaus' peaks in file order, and of equal ones in one box only the first.
void PeakFinder::finish_plateaus() {
  std::ranges::copy(plateaus_.finish(), std::back_inserter(flat_));
  std::ranges::sort(flat_, {}, &Peak::voxel);
  if (has_boxes()) thin_peaks(flat_, searched_, rule_.radius);
}

void PeakFinder::add_peaks(const PeakScan& scan, std::span<SortKey> keys) {
  if (keys.empty()) return;
  const auto move_frames = [&](bool is_back) {
    if (frames_ == 1) return;
    backend_.peaks().apply(
        MoveFrameInKeys{keys.data(), static_cast<std::uint32_t>(searched_.voxels() / frames_),
                        static_cast<int>(std::bit_width(static_cast<std::uint64_t>(frames_ - 1))),
                        is_back, std::ssize(keys)});
  };
  move_frames(false);
  backend_.sort(keys);
  move_frames(true);
  if (rule_.max_count > 0 && frames_ == 1)
    keys = keys.first(std::min(rule_.max_count, std::ssize(keys)));
  const auto sampled = rule_.subvoxel ? samples(scan, keys, 0) : std::vector<PeakSample>{};
  const bool has_flat = rule_.subvoxel && scan.own.extent() == searched_;
  work_.clock.time(&StageTimes::download, [&] {
    const std::vector<SortKey> sorted = backend_.to_host(keys.data(), std::ssize(keys));
    const Index before = std::ssize(peaks_);
    peaks_.resize(before + sorted.size());
    parallel_ranges(std::ssize(sorted), 16, [&](Range part) {
      for (Index i = part.begin; i < part.end; ++i) {
        Peak& peak = peaks_[before + i] = {voxel_of(low_half(sorted[i])), score_of(sorted[i])};
        if (rule_.subvoxel) peak.shift = sampled[i].shift;
        const auto same =
            has_flat ? std::ranges::lower_bound(flat_, peak.voxel, {}, &Peak::voxel) : flat_.end();
        if (same != flat_.end() && same->voxel == peak.voxel) peak.shift = same->shift;
      }
    });
  });
}

void PeakFinder::keep_best() {
  parallel_sort(peaks_, [](const Peak& a, const Peak& b) {
    return a.value != b.value ? a.value > b.value : a.voxel < b.voxel;
  });
  if (rule_.max_count > 0) peaks_.resize(std::min(rule_.max_count, std::ssize(peaks_)));
}

std::vector<PeakFinder::Peaks> PeakFinder::by_frame() {
  std::vector<Peaks> frames(frames_);
  if (frames_ == 1) peaks_.swap(frames.front());
  if (peaks_.empty()) return frames;
  work_.clock.time(&StageTimes::download, [&] {
    const Index voxels = searched_.voxels() / frames_;
    for (const Peak& peak : std::exchange(peaks_, {})) {
      Peaks& frame = frames[peak.voxel / voxels];
      if (rule_.max_count == 0 || std::ssize(frame) < rule_.max_count)
        frame.push_back({peak.voxel % voxels, peak.value, peak.shift});
    }
  });
  return frames;
}

void PeakFinder::keep_inside(const Step& step, Index first_frame, std::vector<Peaks>& peaks) {
  if (!step.is_inside) return;
  work_.clock.time(&StageTimes::read, [&] {
    Points places;
    for (Index frame = first_frame; const Peaks& own : peaks) {
      for (const Peak& peak : own) {
        const Offset p = voxel_at(peak.voxel, whole_);
        places.push_back({real(p.x), real(p.y), real(p.z), 0, frame});
      }
      ++frame;
    }
    const std::vector<bool> is_inside = step.is_inside(places);
    for (std::size_t first = 0; Peaks & own : peaks) {
      const std::size_t start = std::exchange(first, first + own.size());
      std::erase_if(own,
                    [&](const Peak& peak) { return !is_inside[start + (&peak - own.data())]; });
    }
  });
}

void PeakFinder::to_points(std::vector<Peaks> peaks, Index first_frame, Points& points) {
  work_.clock.time(&StageTimes::download, [&] {
    std::size_t count = 0;
    for (const Peaks& frame : peaks) count += frame.size();
    points.clear();
    points.reserve(count);
    for (Index frame = first_frame; const Peaks& own : std::exchange(peaks, {})) {
      for (const Peak& peak : own) {
        const Offset voxel = voxel_at(peak.voxel, whole_);
        const auto along = [&](int axis) {
          return real(voxel[axis]) + (rule_.subvoxel ? peak.shift[axis] : 0);
        };
        const float score = rule_.minima ? -peak.value : peak.value;
        points.push_back({along(0), along(1), along(2), score == 0 ? 0 : score, frame});
      }
      ++frame;
    }
  });
}

PeakFinder::KeyList PeakFinder::make_list(Index count) {
  Buffer memory = backend_.memory().allocate(count * Index{sizeof(SortKey)});
  const std::span keys(as<SortKey>(memory), count);
  return {std::move(memory), keys};
}

// From the block in hand to all that is searched.
Index PeakFinder::voxel_of(std::uint32_t index) const {
  if (held_.extent() == searched_) return index;
  const Offset p = place_of(index, held_.extent());
  return ((held_.z.begin + p.z) * whole_.y + held_.y.begin + p.y) * whole_.x + held_.x.begin + p.x;
}

std::vector<PeakSample> PeakFinder::samples(const PeakScan& scan, std::span<const SortKey> keys,
                                            int shift, const RunForest* centres) {
  const Index count = std::ssize(keys);
  if (count == 0) return {};
  const Grid<PeakSample> out(backend_.memory(), {count});
  backend_.peaks().apply(SampleKeys{scan, keys.data(), shift, out.view.data, count});
  if (centres != nullptr && rule_.subvoxel)
    backend_.peaks().apply(CentrePlateaus{*centres, scan.in.extent, out.view.data, count});
  std::vector<PeakSample> sampled;
  work_.clock.time(&StageTimes::download,
                   [&] { sampled = backend_.to_host(out.view.data, count); });
  return sampled;
}

Facts threshold_facts(const std::vector<double>& thresholds) {
  Facts facts{{"threshold", thresholds.front()}};
  if (thresholds.size() > 1) facts.emplace_back("thresholds", thresholds);
  return facts;
}

}  // namespace gpuimg
