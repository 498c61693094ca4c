#pragma once

#include <list>
#include <string>
#include <vector>

#include "core/flow/image_sink.hpp"
#include "core/job/pipeline.hpp"
#include "core/preview/preview.hpp"

namespace gpuimg {

// What the steps make beside the chain's result, for files and for the preview. It is pulled after
// that result, but its files are made before, so that one which cannot be written costs no work.
class SideOutputs {
 public:
  SideOutputs(const Job& job, const JobOptions& options, Pipeline& main, StagedFiles& files);
  ~SideOutputs();

  void make();

  std::vector<Panel> panels() const;  // Those of the last step that a preview shows.
  std::vector<std::string> files() const;

 private:
  struct Image;

  void add_image(const Side& side, const std::string& path, bool is_shown);

  const Job& job_;
  const JobOptions& options_;
  Pipeline& main_;
  StagedFiles& files_;
  std::list<Image> images_;
};

// Plans for `sink`, and pulls all of `source` into it. Returns how many values were clamped.
Index pull_all(Workspace& work, Source& source, ImageSink& sink);

}  // namespace gpuimg
