#include "core/pipeline/job.hpp"

#include "core/pipeline/blame.hpp"
#include "core/pipeline/channels.hpp"
#include "core/pipeline/correction_job.hpp"
#include "core/pipeline/feature_job.hpp"
#include "core/pipeline/image_job.hpp"
#include "core/pipeline/search_job.hpp"

namespace gpuimg {

JobResult run_job(const Job& job, const Operation* operation, const JobOptions& options,
                  Backends backends, const std::function<void(double)>& progress) {
  JobResult result{.input = job.input};
  try {
    blaming(job.input, [&] {
      JobContext context(job, options, backends, progress, result);
      if (const auto* filter = dynamic_cast<const Filter*>(operation)) {
        run_filter(context, *filter);
      } else if (const auto* detector = dynamic_cast<const Detector*>(operation)) {
        run_search(context, *detector);
      } else if (const auto* extractor = dynamic_cast<const Extractor*>(operation)) {
        run_extraction(context, *extractor);
      } else if (const auto* corrector = dynamic_cast<const Corrector*>(operation)) {
        run_correction(context, *corrector);
      } else {
        run_conversion(context);
      }
    });
  } catch (const FileError& error) {
    result.error = error.what();
    result.outputs.clear();
  }
  return result;
}

double estimate_cpu_ms(const Job& job, const Operation& operation, const JobOptions& options,
                       Backend& cpu) {
  try {
    Subject subject{.per_plane = options.per_plane};
    subject.image = open_reader(job.input, options.read, subject.warn)->info();
    const Index channels = pick_channels(subject.image, options.channel).size();
    return operation.estimated_ms(subject, channels, cpu) *
           static_cast<double>(subject.image.frames * (options.repeat + 1));
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace gpuimg
