#include <limits>
#include <memory>

#include "cli/command.hpp"
#include "cli/shared_options.hpp"
#include "core/ops/peaks/lmax.hpp"

namespace gpuimg {

OperationFactory define_lmax(Options& options) {
  auto lmax = std::make_shared<LmaxOptions>();
  add_lengths(options, "--conn,--radius", lmax->radius,
              "A peak is the greatest within R voxels each way; or a length, such as 5um")
      .show_default("1");
  options.number("--threshold", lmax->threshold,
                 "Keep peaks above this value, in the file's units (default: all)");
  options.integer("--max-count", lmax->max_count, 1, std::numeric_limits<int>::max(),
                  "Keep the best N of each frame (default: all)");
  options.flag("--minima", lmax->minima, "Find minima, below --threshold");
  options.flag("--subvoxel", lmax->subvoxel,
               "Give positions between the voxels: a parabola's top, or a plateau's middle");
  return [lmax](const StepRequest& /*step*/) { return make_lmax(*lmax); };
}

}  // namespace gpuimg
