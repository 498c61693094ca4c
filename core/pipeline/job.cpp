#include "core/pipeline/job.hpp"

#include "core/io/slices.hpp"
#include "core/pipeline/channels.hpp"
#include "core/pipeline/correction_job.hpp"
#include "core/pipeline/feature_job.hpp"
#include "core/pipeline/image_job.hpp"
#include "core/pipeline/search_job.hpp"

namespace gpuimg {

std::vector<std::string> Job::all_outputs() const {
  std::vector<std::string> files{output};
  for (const auto& side : side_outputs) files.push_back(side.second);
  if (!preview.empty()) files.push_back(preview);
  return files;
}

std::optional<std::pair<std::string, Index>> JobResult::count() const {
  for (const auto& [name, value] : results) {
    if (name == "points" || name == "features" || name == "matches")
      return {{name, std::get<Index>(value)}};
  }
  return std::nullopt;
}

MemoryNeed need_of(const JobContext& context, const Operation* operation) {
  constexpr Index tables_and_tiles = Index{8} << 20;
  const ImageInfo& image = context.input();
  const Index voxels = image.extent.voxels(), stored = 2 * voxels * voxel_bytes(image);
  const Index work = operation != nullptr ? operation->work_bytes_per_voxel() : 0;
  return {stored, stored + voxels * work + tables_and_tiles};
}

void run_job(JobContext& context, const Operation* operation) {
  if (operation == nullptr) return run_conversion(context);
  context.use_jpeg_codec(need_of(context, operation));
  if (const auto* filter = dynamic_cast<const Filter*>(operation)) {
    run_filter(context, *filter);
  } else if (const auto* detector = dynamic_cast<const Detector*>(operation)) {
    run_search(context, *detector);
  } else if (const auto* extractor = dynamic_cast<const Extractor*>(operation)) {
    run_extraction(context, *extractor);
  } else {
    run_correction(context, dynamic_cast<const Corrector&>(*operation));
  }
}

double estimate_cpu_ms(const Job& job, const Operation& operation, const JobOptions& options,
                       Backend& cpu) {
  try {
    Subject subject{.per_plane = options.per_plane};
    subject.image = open_input(job.input, job.slices, options.read, subject.warn)->info();
    const Index channels = pick_channels(subject.image, options.channel).size();
    return operation.estimated_ms(subject, channels, cpu) *
           static_cast<double>(subject.image.frames * (options.repeat + 1));
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace gpuimg
