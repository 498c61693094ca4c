#include <limits>
#include <memory>
#include <string>

#include "cli/command.hpp"
#include "core/ops/resize/resize.hpp"

namespace gpuimg {

OperationFactory define_resize(Options& options) {
  auto resize = std::make_shared<ResizeOptions>();
  options.parsed(
      "--bin", "N|X,Y,Z", [resize](const std::string& text) { resize->bin = Lengths::parse(text); },
      "Take the mean of N voxels along each axis, or of a length such as 2um (default: off)");
  options.integer("--max-size", resize->max_size, 1, std::numeric_limits<int>::max(),
                  "Shrink x and y alike, by area, until neither is above N pixels (default: off)");
  return [resize](const StepRequest& /*step*/) { return make_resize(*resize); };
}

}  // namespace gpuimg
