#pragma once

#include "core/median.hpp"
#include "core/ops/detector.hpp"
#include "core/pipeline/job_context.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {

// One frame or plane of a job's input, as one back end sees it. It keeps the stages' clocks.
class InputFrame final : public Frame {
 public:
  using Seen = std::function<void(const Slab&, const Pixels& grey)>;
  // Where a side output goes; either may be missing.
  struct Receiver {
    JobOutput* output = nullptr;
    Seen seen;
  };

  // `seen`, if set, gets each slab that is read, as float32 on the host.
  InputFrame(JobContext& context, Backend& backend, Index number, Seen seen = {});
  // The mask that goes with `frame`, and shares its clock.
  InputFrame(InputFrame& frame, Reader& mask, Seen seen = {});

  static Index count(const JobContext& context);
  // The place in the whole input of a slab of this frame.
  Slab in_input(Slab slab) const;

  // Does `work` once, and then again warm if asked to. Only the first run delivers to
  // `side_outputs`, and gives the result.
  template <class Work>
  auto run(const Work& work, std::map<std::string, Receiver> side_outputs = {}) {
    std::vector<double> times;
    const auto timed = [&] {
      const Stopwatch watch = start_run();
      auto result = work();
      times.push_back(end_run(watch));
      return result;
    };
    side_outputs_ = std::move(side_outputs);
    auto result = timed();
    end_first_run();
    if (context_.repeat() > 0) times.clear();
    for (int i = 0; i < context_.repeat(); ++i) timed();
    ms_.compute = median(times);
    return result;
  }
  double compute_ms() const { return ms_.compute; }  // Without reading and copying.
  Index clipped() const { return clipped_; }
  Index slabs() const { return slabs_; }

  Index number() const override { return number_; }
  std::vector<Slab> cut(Extent grid, const Cost& cost) override;
  bool fits(Index bytes) const override {
    return bytes <= backend_.memory().limit() - held_bytes();
  }
  Index load_bytes(Extent slab) const override;
  View<const float> load(const Slab& slab) override;
  void unload() override;
  std::unique_ptr<Scratch> make_scratch(Index bytes) override;
  void downloading(const std::function<void()>& copy) override;
  bool wants(const std::string& side_output) const override;
  void deliver(const std::string& side_output, const Slab& slab, View<const float> values) override;

 private:
  Index held_bytes() const { return backend_.computes_in_host_memory() ? scratch_bytes_ : 0; }
  Stopwatch start_run();
  double end_run(const Stopwatch& watch);
  void end_first_run();
  void off_the_clock(double& stage_ms, const std::function<void()>& work);

  JobContext& context_;
  Backend& backend_;
  Reader& reader_;
  InputFrame* timed_ = this;  // Whose clock it is.
  Index channel_, number_;
  Seen seen_;
  std::map<std::string, Receiver> side_outputs_;
  StageTimes ms_;
  double off_clock_ms_ = 0;
  Index slabs_ = 1, scratch_bytes_ = 0, clipped_ = 0;
  Slab loaded_slab_;
  Volume loaded_;
};

}  // namespace gpuimg
