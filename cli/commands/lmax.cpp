#include <limits>
#include <memory>
#include <string>

#include "cli/command.hpp"
#include "cli/commands/point_options.hpp"
#include "cli/shared_options.hpp"
#include "core/ops/peaks/lmax.hpp"

namespace gpuimg {

OperationFactory define_lmax(Options& options) {
  auto lmax = std::make_shared<LmaxOptions>();
  add_lengths(options, "--conn,--radius", lmax->radius,
              "A peak is the greatest within R voxels each way; or a length, such as 5um")
      .show_default("1");
  options.parsed(
      "--threshold", "NUMBER|auto",
      [lmax](const std::string& text) {
        lmax->threshold = parse_threshold(text);
        lmax->chooses_threshold = !lmax->threshold;
      },
      "Keep peaks above this value, in the file's units; auto finds where spots stand out of the "
      "noise (default: all)");
  options.integer("--max-count", lmax->max_count, 1, std::numeric_limits<int>::max(),
                  "Keep the best N of each frame (default: all)");
  options.flag("--minima", lmax->minima, "Find minima, below --threshold");
  options.flag("--subvoxel", lmax->subvoxel,
               "Give positions between the voxels: a parabola's top, or a plateau's middle");
  return [lmax, add_to_batch = add_point_options(options)](const StepRequest& step) {
    add_to_batch(step);
    return make_lmax(*lmax);
  };
}

}  // namespace gpuimg
