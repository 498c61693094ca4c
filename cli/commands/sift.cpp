#include <limits>
#include <memory>
#include <string>

#include "cli/command.hpp"
#include "core/base/text.hpp"
#include "core/ops/sift/sift.hpp"

namespace gpuimg {

OperationFactory define_sift(Options& options) {
  auto sift = std::make_shared<SiftOptions>();
  auto mask = std::make_shared<std::string>();
  options.integer("--max-features", sift->max_features, 1, std::numeric_limits<int>::max(),
                  "Keep exactly N, where there are more (default: all)");
  options
      .choice("--keep", sift->keep, keep_names,
              "Which of them stay; coarse keeps the largest, which match best between large photos")
      .show_default("strongest");
  options.integer("--max-size", sift->max_size, 1, std::numeric_limits<int>::max(),
                  "First shrink until no side is longer; features stay in the input's pixels "
                  "(default: no limit)");
  options.text("--mask", "PATH", *mask,
               "No features where this picture is 0; a file, a folder, or a pattern such as "
               "masks/{stem}.png");
  options.choice("--descriptor", sift->descriptor, descriptor_names,
                 "RootSIFT, or Lowe's plain form");
  options.flag("--upright", sift->upright, "One feature for each point, at angle 0");
  options.flag("--dsp", sift->dsp,
               "Pool descriptors over several sizes: slower, and matches better");
  options.group("Detector");
  options.integer("--layers", sift->layers, 1, 16, "Scales searched in each octave");
  options.number("--contrast", sift->contrast,
                 "Keep scores of at least this / layers, where white is 1; lower finds more "
                 "(default: 0.04; 0.01 with --keep coarse)");
  options.number("--edge", sift->edge,
                 "The largest ratio of a point's two curvatures; lower drops more points on edges");
  options.number("--sigma", sift->sigma, "The blur of each octave's first level, in its pixels");
  options.flag("--no-upscale", sift->no_upscale,
               "Do not start from twice the size: less memory, and fewer features");
  options.parsed(
      "--intensity-scale", "X|auto",
      [sift](const std::string& text) {
        sift->stretches = to_lower(trim(text)) == "auto";
        sift->intensity_scale = parse_number<double>(trim(text));
        if (!sift->stretches && !sift->intensity_scale)
          throw UsageError("give a number such as 0.001, or auto");
      },
      "The factor that makes white 1; auto goes by each picture's range (default: 1 / the type's "
      "maximum; 1 for floats)");
  options.number("--feature-ratio", sift->feature_ratio,
                 "At most this many features for each pixel");
  return [sift, mask](const StepRequest& step) {
    step.reads(Side::mask, {*mask});
    return make_sift(*sift);
  };
}

}  // namespace gpuimg
