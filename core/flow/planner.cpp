#include "core/flow/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <tuple>

#include "core/base/parallel.hpp"

namespace gpuimg {
namespace {

constexpr Index most_small_voxels = Index{1} << 22;
constexpr Index least_width = 64;
constexpr double most_halo_factor = 3;

Index next_count(Index count) { return std::max(count + 1, count * 3 / 2); }

// The least number from `low` to `high` that passes. `high` does, and so do all above one that
// does.
Index least_passing(Index low, Index high, const std::function<bool(Index)>& passes) {
  while (low < high) {
    const Index middle = (low + high) / 2;
    if (passes(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return high;
}

class Planner {
 public:
  Planner(Extent whole, Index frames, const CostOf& cost_of, const Budget& budget, Extent grain)
      : whole_(whole), grain_(grain), frames_(frames), cost_of_(cost_of), budget_(budget) {}

  std::optional<Plan> plan(Cuts cuts) {
    const Index most_uncut = cuts == Cuts::small ? most_small_voxels : most_uncut_voxels;
    if (whole_.voxels() <= most_uncut || budget_.is_timed || cuts == Cuts::none) {
      if (auto plan = uncut(most_uncut)) return plan;
    }
    if (cuts == Cuts::none) return std::nullopt;
    // A pool hands out spare buffers that are up to a sixteenth too large.
    budget_.back_end -= budget_.back_end / 16;
    budget_.host -= budget_.host / 16;
    if (cuts == Cuts::slabs) return largest_slabs();
    const bool can_spill =
        cost_of_({.block = whole_, .spills = true}).parked > cost_of_({whole_}).parked;
    for (const bool spills : {false, true}) {
      for (const bool overlaps : {true, false}) {
        if ((can_spill || !spills) && !(overlaps && budget_.is_timed))
          try_cuts({.overlaps_stages = overlaps, .spills = spills});
      }
    }
    return best_;
  }

  // The work of a plan, over that of the image in one piece.
  double halo_factor(const Plan& plan) const {
    if (plan.blocks() == 1) return 1;
    const Cost uncut = cost_of_({whole_});
    return real(plan.blocks()) * (plan.cost.compute_ms + plan.cost.copy_ms) /
           (uncut.compute_ms + uncut.copy_ms);
  }

 private:
  std::optional<Plan> fitting(const Demand& demand) const {
    const Cost cost = cost_of_(demand);
    const Index back_end = cost.peak + cost.held;
    const Index spare = budget_.host - cost.host - (budget_.is_same_memory ? back_end : 0);
    if (back_end > budget_.back_end || spare < 0) return std::nullopt;
    return Plan{whole_, demand, cost, spare};
  }

  std::optional<Plan> uncut(Index most_voxels) const {
    // A timed block is larger, so that its launches count for little.
    const Index group =
        budget_.is_timed ? 8 * voxels_in_a_group : std::min(voxels_in_a_group, most_voxels);
    for (Index frames = std::clamp<Index>(group / whole_.voxels(), 1, frames_); frames > 0;
         frames /= 2) {
      if (auto plan = fitting({.block = whole_,
                               .frames = frames,
                               .overlaps_stages = frames < frames_ && !budget_.is_timed}))
        return plan;
    }
    return fitting({whole_});
  }

  std::optional<Plan> largest_slabs() const {
    const auto slabs = [&](Index count) {
      return fitting({slab_of(whole_, whole_.voxels() / count)});
    };
    if (!slabs(whole_.rows())) return std::nullopt;
    const Index fewest = std::min(ceil_div(whole_.voxels(), most_uncut_voxels), whole_.rows());
    return slabs(least_passing(fewest, whole_.rows(),
                               [&](Index count) { return slabs(count).has_value(); }));
  }

  double total_ms(const Plan& plan) const {
    constexpr double block_ms = 0.2, fresh_page_ms_per_byte = 2e-7, disk_ms_per_byte = 2e-6,
                     allocation_ms_per_byte = 3e-8;
    const Cost& cost = plan.cost;
    // On the CPU, the stages compete for the same cores.
    const double hidden = !plan.demand.overlaps_stages ? 0
                                                       : std::min(cost.compute_ms, cost.copy_ms) *
                                                             (budget_.is_same_memory ? 0.5 : 1);
    const double each = cost.compute_ms + cost.copy_ms + cost.overhead_ms + block_ms;
    const Index fresh =
        cost.host + cost.parked + (budget_.is_same_memory ? cost.peak + cost.held : 0);
    const double blocks = real(plan.blocks() * frames_);
    return blocks * each - (blocks - 1) * hidden + real(fresh) * fresh_page_ms_per_byte +
           real(cost.peak + cost.held) * allocation_ms_per_byte +
           real(plan.disk_bytes() * frames_) * disk_ms_per_byte;
  }

  Index most_cuts(int axis) const { return ceil_div(whole_[axis], grain_[axis]); }
  Index side(int axis, Index cuts) const {
    return std::min(ceil_div(most_cuts(axis), cuts) * grain_[axis], whole_[axis]);
  }

  // Cuts in x break up the file's rows, so they are tried only while they gain.
  void try_cuts(const Demand& options) {
    double best_ms = infinity;
    for (Index across = 1, misses = 0; misses < 3; across = next_count(across)) {
      const Index width = side(0, across);
      if (across > 1 && width < least_width) return;

      double ms = infinity;
      for (Index layers = 1;; layers = next_count(layers)) {
        const Index depth = side(2, layers);
        ms = std::min(ms, try_heights(options.of({width, 1, depth})));
        if (depth <= grain_.z) break;
      }
      misses = ms < best_ms || best_ms == infinity ? 0 : misses + 1;
      best_ms = std::min(best_ms, ms);
      if (width <= grain_.x) return;
    }
  }

  // From the tallest block that fits, down while that gains. Returns the best time.
  double try_heights(Demand demand) {
    const auto with_bands = [&](Index bands) {
      demand.block.y = side(1, bands);
      return fitting(demand);
    };
    if (!with_bands(most_cuts(1))) return infinity;
    double best_ms = infinity;
    Index bands =
        least_passing(1, most_cuts(1), [&](Index count) { return with_bands(count).has_value(); });
    for (int misses = 0; misses < 2 && bands <= most_cuts(1); bands = next_count(bands)) {
      const auto plan = with_bands(bands);
      const double ms = plan ? total_ms(*plan) : infinity;
      misses = ms < best_ms ? 0 : misses + 1;
      best_ms = std::min(best_ms, ms);
      if (ms < best_ms_) std::tie(best_, best_ms_) = std::tuple(plan, ms);
    }
    return best_ms;
  }

  static constexpr double infinity = std::numeric_limits<double>::infinity();

  Extent whole_, grain_;
  Index frames_;
  const CostOf& cost_of_;
  Budget budget_;
  std::optional<Plan> best_;
  double best_ms_ = infinity;
};

}  // namespace

std::vector<Box> Plan::boxes(Index frames) const {
  std::vector<Box> all;
  for (Index frame = 0; frame < frames; frame += demand.frames) {
    for (Box box : cut(whole, demand.block, frame)) {
      box.frames = std::min(demand.frames, frames - frame);
      all.push_back(box);
    }
  }
  return all;
}

Plan plan_blocks(Extent whole, Index frames, const CostOf& cost_of, Cuts cuts, const Budget& budget,
                 const Warn& warn, Extent grain) {
  Planner planner(whole, frames, cost_of, budget, grain);
  const std::optional<Plan> plan = planner.plan(cuts);
  const double factor = plan ? planner.halo_factor(*plan) : 0;
  if (plan && factor <= most_halo_factor) return *plan;

  std::string remedy = "raise --memory";
  for (Budget more = budget; more.back_end < Index{1} << 50;) {
    more.back_end =
        static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(more.back_end) + 1));
    more.host = std::max(more.host, more.back_end);
    const auto larger = Planner(whole, frames, cost_of, more, grain).plan(cuts);
    if (!larger || planner.halo_factor(*larger) > most_halo_factor) continue;
    remedy = fmt::format("--memory {} would do", size_text(more.back_end));
    break;
  }
  if (!plan)
    throw OverMemoryLimit(
        fmt::format("not even the smallest block, with what it depends on, fits in memory; {}, or "
                    "if the GPU is full --backend cpu",
                    remedy));
  warn(fmt::format("with so little memory, the blocks' halos make {:.1f} times the work; {}",
                   factor, remedy));
  return *plan;
}

Workspace::Workspace(Backend& backend, int repeat, std::filesystem::path scratch_folder, Warn warn)
    : backend(backend),
      is_host(backend.computes_in_host_memory()),
      budget{backend.memory().limit(), backend.host_memory().limit(), is_host, repeat > 0},
      clock(backend, repeat),
      scratch(backend.host_memory(), std::move(scratch_folder)),
      warn(std::move(warn)) {}

Plan Workspace::plan(Extent whole, Index frames, const CostOf& cost_of, Cuts cuts, Extent grain) {
  Plan plan = plan_blocks(whole, frames, cost_of, cuts, budget, warn, grain);
  if (const std::optional<Error> lack = scratch.lack_of_disk(plan.disk_bytes())) {
    // Halos that are merely slower than scratch are better than a refusal.
    const CostOf unspilled = [&](const Demand& demand) {
      return demand.spills ? Cost{.peak = Cost::impossible} : cost_of(demand);
    };
    Planner planner(whole, frames, unspilled, budget, grain);
    const std::optional<Plan> other = planner.plan(cuts);
    if (!other || planner.halo_factor(*other) > most_halo_factor ||
        scratch.lack_of_disk(other->disk_bytes()))
      throw Error(*lack);
    plan = *other;
  }
  scratch.set_spare_memory(plan.spare_bytes);
  return plan;
}

std::future<void> Workspace::start(const Demand& demand, std::function<void()> work) {
  // With both policies, it is deferred where the system refuses another thread.
  const bool is_beside = demand.overlaps_stages && thread_count() > 1;
  return std::async(is_beside ? std::launch::async | std::launch::deferred : std::launch::deferred,
                    std::move(work));
}

}  // namespace gpuimg
