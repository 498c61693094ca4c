#include <memory>

#include "cli/command.hpp"
#include "cli/shared_options.hpp"
#include "core/ops/rank/rank_filters.hpp"

namespace gpuimg {

OperationFactory define_median(Options& options) {
  auto median = std::make_shared<MedianOptions>();
  add_lengths(options, "--radius", median->radius,
              "The box reaches R voxels each way; or a length, such as 2um")
      .show_default("1");
  options.choice("--border", median->border, border_names,
                 "What lies beyond the edge, by SciPy's names; constant is 0");
  return [median](const StepRequest& /*step*/) { return make_median(*median); };
}

OperationFactory define_tophat(Options& options) {
  auto tophat = std::make_shared<TophatOptions>();
  add_lengths(options, "--radius", tophat->radius,
              "The box reaches R voxels each way, or a length such as 50um; what it fits into is "
              "background")
      .required();
  options.choice(
      "--polarity", tophat->polarity, polarity_names,
      "Whether objects are brighter or darker than the background; both come out bright");
  return [tophat](const StepRequest& /*step*/) { return make_tophat(*tophat); };
}

}  // namespace gpuimg
