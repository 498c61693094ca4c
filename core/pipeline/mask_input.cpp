#include "core/pipeline/mask_input.hpp"

#include <fmt/core.h>

#include "core/ops/detector.hpp"
#include "core/pipeline/blame.hpp"

namespace gpuimg {

std::unique_ptr<Reader> open_mask(JobContext& context) {
  const auto path = context.job.side_inputs.find(mask_input);
  if (path == context.job.side_inputs.end()) return nullptr;
  return blaming(path->second, [&] {
    auto reader = open_reader(path->second, {.stack = context.options.read.stack}, context.warn);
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

}  // namespace gpuimg
