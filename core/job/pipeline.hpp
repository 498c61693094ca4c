#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "core/flow/adaptors.hpp"
#include "core/flow/file_source.hpp"
#include "core/job/input.hpp"

namespace gpuimg {

// The sources of one job on one back end: its file, and a stage for each step that has an
// operation. Errors and warnings name their step.
class Pipeline {
 public:
  // Takes the first `steps` of the chain. Throws Error for a step that its input does not suit.
  Pipeline(const Job& job, const JobOptions& options, Input& input, Backend& backend, int repeat,
           const Warn& warn, Index steps);

  void prepare();
  // Runs `work`, and names `step` in what goes wrong.
  void as_step(Index step, const std::function<void()>& work) const;

  // What the last filter makes.
  Source& image() { return *image_; }
  // What the search at the end takes; null where there is none.
  Images* images() { return images_; }
  template <class Kind>
  Kind* last_stage() {
    return stages_.empty() ? nullptr : dynamic_cast<Kind*>(stages_.rbegin()->second.stage.get());
  }
  Stage* stage(Index step) {
    return stages_.contains(step) ? stages_.at(step).stage.get() : nullptr;
  }
  const Step& step(Index number) const { return *stages_.at(number).step; }

  // The image that is cut into blocks, and what one of them takes up to the chain's end.
  const ImageInfo& result_info() const {
    return images_ != nullptr ? images_->info() : image_->info();
  }
  Cost cost(const Demand& demand);

  // Of all filters together.
  ResultKind kind() const;
  bool keeps_scale() const;
  ErrorBound bound(double peak) const;
  // From the voxels of image() to those of the cropped input.
  const VoxelMap& to_input() const { return to_input_; }
  // The same for a point of the search, whose frame is one of its Images.
  Point in_input(Point point) const;

  Workspace work;
  FileSource file;

 private:
  struct Attached {
    std::unique_ptr<Step> step;
    std::unique_ptr<Stage> stage;
  };

  void attach(Index number);
  Attached attached(const Operation& operation, std::unique_ptr<Step> step);
  Source& grey_of(Source& source, const Warn& warn);
  template <class Kind, class... Arguments>
  Kind& add(Arguments&&... arguments);

  const Job& job_;
  const JobOptions& options_;
  Input& input_;
  std::vector<std::unique_ptr<Reader>> masks_;
  std::vector<std::unique_ptr<Source>> adaptors_;
  std::vector<Attached> first_filters_;
  std::map<Index, Attached> stages_;  // By step.
  std::vector<const Filter*> filters_;
  Source* image_ = &file;
  Images* images_ = nullptr;
  VoxelMap to_input_;
};

}  // namespace gpuimg
