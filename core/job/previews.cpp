#include "core/job/previews.hpp"

#include <utility>
#include <vector>

#include "core/flow/image_sink.hpp"
#include "core/io/box_io.hpp"
#include "core/preview/histograms.hpp"

namespace gpuimg {
namespace {

// What a preview keeps of the first frame of a grey source.
struct FramePreview {
  FramePreview(Workspace& work, Source& source)
      : thumbnail({.extent = source.info().extent, .type = PixelType::f32}, {0, 1}),
        sample(source.info().extent) {
    ImageSink sink(work, {.extent = source.info().extent, .type = PixelType::f32}, {});
    sink.watch = [this](const Box& box, const Pixels& pixels) {
      thumbnail.add(box, pixels);
      sample.add(box, pixels);
    };
    sink.pull(source, sink.plan_for(source));
  }

  Thumbnail thumbnail;
  SparseCopy sample;
};

}  // namespace

void replay(Reader& reader, Range planes, MemoryPool& host, const Watch& watch) {
  ImageInfo part{.extent = reader.info().extent,
                 .channels = reader.info().channels,
                 .type = reader.info().type};
  part.extent.z = planes.size();
  for_each_slab(
      part, host.allowance(), 1,
      [&](Box slab) {
        slab.z = slab.z.moved_by(planes.begin);
        watch(slab, read_box(reader, slab, host).pixels);
      },
      reader.info().chunks.extent);
}

Canvas draw_correction(const Step& step, Source& result, Panel field) {
  const FramePreview scan(step.work, step.input), corrected(step.work, result);
  const bool has_mask = step.mask != nullptr && step.mask->info().extent == step.image.extent;
  const DisplayRange range = scan.thumbnail.range();
  return side_by_side(
      {panel_of("input", scan.thumbnail, range), panel_of("result", corrected.thumbnail, range),
       std::move(field),
       histogram_panel(
           scan.sample, corrected.sample,
           has_mask ? FramePreview(step.work, *step.mask).sample.values() : std::vector<float>{})});
}

}  // namespace gpuimg
