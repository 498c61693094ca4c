#pragma once

#include <list>
#include <string>
#include <vector>

#include "core/flow/image_sink.hpp"
#include "core/job/pipeline.hpp"
#include "core/preview/preview.hpp"

namespace gpuimg {

// What the steps make beside the chain's result, for files and for the preview. It is pulled after
// that result, but planned before, so that one which cannot be made costs no work.
class SideOutputs {
 public:
  SideOutputs(const Job& job, const JobOptions& options, Pipeline& main);
  ~SideOutputs();

  Index disk_bytes() const;  // The most scratch that one of them needs.
  void create_files(StagedFiles& files);
  void make(StagedFiles& files);

  std::vector<Panel> panels() const;  // Those of the last step that a preview shows.
  std::vector<std::string> files(const StagedFiles& staged) const;

 private:
  struct Image;

  void add_image(const Side& side, const std::string& path, bool is_shown);

  const Job& job_;
  const JobOptions& options_;
  Pipeline& main_;

  std::list<Image> images_;
};

}  // namespace gpuimg
