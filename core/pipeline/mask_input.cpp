#include "core/pipeline/mask_input.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/blame.hpp"
#include "core/image/voxel_map.hpp"
#include "core/ops/detector.hpp"

namespace gpuimg {

std::unique_ptr<Reader> open_mask(JobContext& context) {
  const auto path = context.job.side_inputs.find(mask_input);
  if (path == context.job.side_inputs.end()) return nullptr;
  return blaming(path->second, [&] {
    auto reader = open_reader(path->second, {.stack = context.options.read.stack},
                              [warn = context.warn, name = path->second](const std::string& text) {
                                warn(name + ": " + text);
                              });
    const ImageInfo &mask = reader->info(), &input = context.input();
    if (mask.extent != input.extent && mask.extent != context.subject().frame_extent()) {
      throw Error(fmt::format("the mask is {}, but {} is {}; give a mask of the same size",
                              to_string(mask.extent), context.job.input, to_string(input.extent)));
    }
    if (mask.frames > 1 || (mask.channels > 1 && mask.colour == ColourModel::none)) {
      throw Error("the mask has several frames or channels; give one with a single image");
    }
    return reader;
  });
}

void require_same_grid(const JobContext& context, const ImageInfo& mask) {
  blaming(context.job.side_inputs.at(mask_input), [&] {
    const auto map = map_between(mask.geometry, context.input().geometry);
    double furthest = 0;
    for (int corner = 0; map && corner < 8; ++corner) {
      Vector3 voxel{};
      for (int axis = 0; axis < 3; ++axis)
        voxel[axis] = static_cast<double>((corner >> axis & 1) * (mask.extent[axis] - 1));
      for (int axis = 0; axis < 3; ++axis)
        furthest = std::max(furthest, std::abs((*map)(voxel)[axis] - voxel[axis]));
    }
    if (furthest <= 0.1) return;
    throw Error(
        fmt::format("the mask is on another grid than {}, up to {:.3g} voxels off; resample it to "
                    "that scan's grid",
                    context.job.input, furthest));
  });
}

}  // namespace gpuimg
