#include "core/pipeline/feature_job.hpp"

#include "core/blame.hpp"
#include "core/inspect/compare_features.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/io/slices.hpp"
#include "core/pipeline/input_frame.hpp"
#include "core/pipeline/mask_input.hpp"
#include "core/preview/feature_pictures.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {
namespace {

// One back end's part in a job.
class Worker {
 public:
  Worker(JobContext& context, const Extractor& extractor, Backend& backend)
      : context_(context),
        backend_(backend),
        extraction_(extractor.plan(context.subject(), backend)) {}

  Features extract(Index number, Reader* mask_reader, const InputFrame::Seen& seen = {}) {
    InputFrame picture(context_, backend_, number, seen);
    std::optional<InputFrame> mask;
    if (mask_reader != nullptr) {
      mask.emplace(picture, *mask_reader);
      blaming(context_.job.side_inputs.at(mask_input),
              [&] { mask->load(Slab::whole(context_.subject().frame_extent())); });
    }
    Features features =
        picture.run([&] { return extraction_->run(picture, mask ? &*mask : nullptr); });
    ms_ += picture.compute_ms();
    return features;
  }
  double ms() const { return ms_; }

 private:
  JobContext& context_;
  Backend& backend_;
  std::unique_ptr<Extraction> extraction_;
  double ms_ = 0;
};

}  // namespace

void run_extraction(JobContext& context, const Extractor& extractor) {
  const Job& job = context.job;
  Worker worker(context, extractor, *context.backends.main);
  std::optional<Worker> other;
  if (context.backends.other != nullptr) other.emplace(context, extractor, *context.backends.other);
  const auto mask = open_mask(context);
  const Index planes = InputFrame::count(context);
  Index total = 0;
  double difference = 0;
  for (Index plane = 0; plane < planes; ++plane) {
    std::optional<Thumbnail> thumbnail;
    InputFrame::Seen seen;
    if (plane == 0 && !job.preview.empty()) {
      thumbnail.emplace(
          ImageInfo{.extent = context.subject().frame_extent(), .type = PixelType::f32},
          Range{0, 1}, Look::picture, feature_picture_side);
      seen = std::bind_front(&Thumbnail::add, &*thumbnail);
    }
    const Features features = worker.extract(plane, mask.get(), seen);
    total += std::ssize(features.keypoints);
    if (other)
      difference =
          std::max(difference, 1 - share_that_agree(features, other->extract(plane, mask.get())));
    const std::string path =
        context.options.per_plane ? slice_path(job.output, plane, planes).string() : job.output;
    blaming(path, [&] {
      context.result.ms.write += elapsed_ms([&] { write_features(features, path, context.files); });
    });
    context.result.outputs.push_back(path);
    if (thumbnail)
      blaming(job.preview,
              [&] { draw_features(*thumbnail, features).write(job.preview, context.files); });
    context.progress(static_cast<double>(plane + 1) / static_cast<double>(planes));
  }
  context.result.ms.compute = worker.ms();
  context.result.results = {{"features", total}};
  if (other) {
    context.require_agreement({difference, 0.01, "share of features that differ"}, worker.ms(),
                              other->ms());
  }
  context.finish();
}

Features extract_features(const std::string& path, const Extractor& extractor,
                          const JobOptions& options, Backend& backend, const Warn& warn) {
  const Job job{path};
  JobOptions once = options;
  once.repeat = 0;
  JobContext context(job, once);
  context.backends = {&backend};
  context.open();
  context.use_jpeg_codec(need_of(context, &extractor));
  Features features = Worker(context, extractor, backend).extract(0, nullptr);
  std::ranges::for_each(context.result.warnings, warn);
  return features;
}

}  // namespace gpuimg
