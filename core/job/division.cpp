#include "core/job/division.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace gpuimg {

Division::Division(const Job& job, const JobOptions& options, const Input& input,
                   Pipeline& pipeline, Extent grain, bool is_timed)
    : job_(job),
      options_(options),
      work_(pipeline.work),
      whole_(Box::whole(pipeline.result_info().extent)),
      grain_(grain),
      share_grain_(grain),
      is_table_(pipeline.last_stage<PointSearch>() != nullptr),
      can_keep_(!is_timed && (is_table_ ? is_table_format(job.output)
                                        : pipeline.images() == nullptr && is_store(job.output))),
      must_keep_(can_keep_ && (options.split || Checkpoints::exist_for(job.output))) {
  const Extent extent = whole_.extent();
  whole_.frames = pipeline.result_info().frames;
  share_ = whole_;
  if (is_store(job.output)) blaming(job.output, [&] { require_replaceable_store(job.output); });
  if (!options.split) return;
  if (pipeline.cost({extent}).needs_frame ||
      std::ranges::any_of(options.chain,
                          [](const ChainStep& step) { return step.traits().fits_to_frame; })) {
    throw Error(
        "--split cannot divide biascorrect, or an fft-filter without --per-plane, since each voxel "
        "depends on all others; run that step by itself, without --split");
  }
  // Each shard would else transform or decode the same planes.
  const bool has_planes = ceil_div(extent.z, grain.z) * whole_.frames >= options.split->count;
  if (pipeline.cost({{1, 1, extent.z}}).needs_frame ||
      (has_planes && !input.reader->is_random_access()))
    share_grain_ = {extent.x, extent.y, grain.z};
  share_ = share_of(whole_, share_grain_, *options.split);
}

Plan Division::plan(const CostOf& cost_of, Cuts cuts) {
  const Extent extent = share_.one_frame(0).extent();
  const bool takes_groups = extent == whole_.one_frame(0).extent() && !(is_table_ && must_keep_);
  return work_.plan(
      extent, takes_groups ? std::max<Index>(share_.frames, 1) : 1,
      [&](const Demand& demand) {
        Cost cost = cost_of(demand);
        if ((options_.split && cost.needs_frame) || (must_keep_ && demand.spills))
          cost.peak = Cost::impossible;
        return cost;
      },
      cuts, grain_);
}

Checkpoints* Division::open(const Plan& plan, const std::function<std::string()>& settings,
                            StagedFiles& files) {
  // A smaller table is made again in seconds.
  constexpr Index most_unkept_voxels = Index{1} << 33;
  const Index voxels = whole_.extent().voxels();
  const bool is_cut =
      plan.blocks() > 1 || (plan.demand.frames < whole_.frames && voxels > most_uncut_voxels);
  const bool is_worth_it = !is_table_ || (plan.demand.frames == 1 && !plan.demand.spills &&
                                          (options_.resumes || voxels > most_unkept_voxels));
  if (!must_keep_ && !(can_keep_ && is_cut && is_worth_it)) return nullptr;

  Checkpoints& kept = checkpoints_.emplace(
      Checkpoints::Run{job_.output, settings(), options_.split, options_.resumes}, whole_);
  if (!is_table_) files.lend_store(kept.store(), job_.output);
  files.discard_on_commit(kept.folder());
  resumed_ = kept.count_in(share_);
  return &kept;
}

bool Division::make(const Plan& plan, const std::function<void(const std::vector<Box>&)>& make) {
  if (!checkpoints_) {
    make(plan.boxes(whole_.frames));
    return true;
  }
  const auto make_missing = [&](const Box& part) {
    const std::vector<Box> boxes = checkpoints_->missing(part, plan.demand);
    made_ += std::ssize(boxes);
    if (!boxes.empty()) make(boxes);
  };
  try {
    make_missing(share_);
  } catch (const FileError&) {
    if (std::error_code ignored; std::filesystem::exists(checkpoints_->workshop(), ignored)) throw;
    throw FileError(job_.output,
                    "another run has taken it over; wait for that one, or choose another name");
  }
  if (!checkpoints_->claim_end()) return false;
  if (!is_table_) checkpoints_->forget_damaged();
  make_missing(whole_);
  return true;
}

void Division::describe(JobResult& result, bool has_ended) const {
  if (!checkpoints_ && has_ended) return;
  result.results.emplace_back("made_blocks", made_);
  result.results.emplace_back("resumed_blocks", resumed_);
  if (has_ended) return;
  const Index count = options_.split.value().count;
  std::vector<double> missing;
  if (checkpoints_ && Checkpoints::exist_for(job_.output)) {
    const std::vector<Box> gaps = checkpoints_->missing(whole_, {whole_.extent()});
    for (Index shard = 0; shard < count; ++shard) {
      if (std::ranges::any_of(
              gaps, std::bind_front(meet, share_of(whole_, share_grain_, {shard, count}))))
        missing.push_back(real(shard));
    }
  }
  result.results.emplace_back("missing_shards", missing);
  constexpr std::size_t most_named = 20;
  result.waiting =
      !has_share() ? "it is too small for this shard to have a part"
      : missing.empty()
          ? fmt::format(
                "all blocks are done, and another shard writes {}; if none is running, give "
                "--resume and no --shard",
                job_.output)
          : fmt::format(
                "this part is done; {} waits for shard{} {}{}", job_.output,
                missing.size() == 1 ? "" : "s",
                fmt::join(std::span(missing).first(std::min(missing.size(), most_named)), ", "),
                missing.size() > most_named ? " and more" : "");
}

}  // namespace gpuimg
