#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/job/pipeline.hpp"

namespace gpuimg {

// Which of a job's blocks this run makes: those of its shard that no earlier run has finished.
class Division {
 public:
  // `grain` is what the output's boxes must be made of. Throws Error for a chain that --split
  // cannot divide.
  Division(const Job& job, const JobOptions& options, const Input& input, Pipeline& pipeline,
           Extent grain, bool is_timed);

  bool has_share() const { return share_.frames > 0; }
  Plan plan(const CostOf& cost_of, Cuts cuts);
  // Opens the checkpoints, if such a plan has any.
  Checkpoints* open(const Plan& plan, const std::function<std::string()>& settings,
                    StagedFiles& files);

  // Has `make` make and save the boxes that are missing. Returns whether all of the job's are then
  // there, and this run is to end it.
  bool make(const Plan& plan, const std::function<void(const std::vector<Box>&)>& make);
  // Whether this run makes all blocks in their order, so that a preview can watch them.
  bool makes_all() const { return !checkpoints_ || (!options_.split && resumed_ == 0); }
  void describe(JobResult& result, bool has_ended) const;

 private:
  const Job& job_;
  const JobOptions& options_;
  Workspace& work_;
  Box whole_, share_;
  Extent grain_, share_grain_;
  bool is_table_, can_keep_, must_keep_;
  Index resumed_ = 0, made_ = 0;
  std::optional<Checkpoints> checkpoints_;
};

}  // namespace gpuimg
