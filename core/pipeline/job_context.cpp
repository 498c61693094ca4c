#include "core/pipeline/job_context.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/pipeline/blame.hpp"
#include "core/pipeline/channels.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {

JobContext::JobContext(const Job& job, const JobOptions& options, Backends backends,
                       const std::function<void(double)>& progress, JobResult& result)
    : job(job),
      options(options),
      backends(backends),
      progress(progress),
      result(result),
      warn([&warnings = result.warnings](const std::string& warning) {
        if (std::ranges::find(warnings, warning) == warnings.end()) warnings.push_back(warning);
      }) {
  result.ms.read = elapsed_ms([&] { reader = open_reader(job.input, options.read, warn); });
  result.shape = input().extent;
  channels = pick_channels(input(), options.channel);
  if (!options.channel.empty()) result.channel = describe_channel(input(), channels.begin);
}

std::filesystem::path JobContext::scratch_folder() const {
  // A table's folder is made only when the search is over.
  auto folder = std::filesystem::absolute(job.output).parent_path();
  while (!std::filesystem::exists(folder)) folder = folder.parent_path();
  return folder;
}

PixelBuffer JobContext::read(const Slab& slab, MemoryPool& pool) {
  const Stopwatch watch;
  PixelBuffer buffer = read_slab(*reader, slab, pool);
  result.ms.read += watch.ms();
  return buffer;
}

JobOutput& JobContext::start_output(ImageInfo image, ResultKind kind) {
  image.type = options.type ? *options.type : blaming(job.output, [&] {
    return default_output_type(job.output, input().type, kind, warn);
  });
  JobOutput& output = outputs.emplace_front(std::move(image));
  output.write_to(job.output, job.as_slices, options.write, files, warn);
  return output;
}

JobOutput& JobContext::start_side_output(const std::string& path, Index frames) {
  ImageInfo image = grey_image(input(), channels);
  image.frames = frames;
  image.type = blaming(path, [&] { return nearest_writable_type(path, PixelType::f32); });
  if (!is_float(image.type))
    warn(path + " has no floats, so its values are rounded; write .tif or .nii to keep them");
  JobOutput& output = outputs.emplace_back(std::move(image));
  output.write_to(path, false, options.write, files, warn);
  return output;
}

void JobContext::require_agreement(const Verification& verification) {
  result.verification = verification;
  if (verification.agrees()) return;
  throw Error(fmt::format(
      "the back ends differ by {:.3g} ({}), more than the {:.3g} allowed; use --backend cpu and "
      "report this",
      verification.difference, verification.measure, verification.tolerance));
}

void JobContext::commit() {
  for (JobOutput& output : outputs) output.finish();
  blaming(job.output, [&] { result.ms.write += elapsed_ms([&] { files.commit(); }); });
  for (const JobOutput& output : outputs) {
    result.ms.write += output.write_ms();
    std::ranges::copy(output.files(), std::back_inserter(result.outputs));
  }
  if (!job.preview.empty()) result.outputs.push_back(job.preview);
}

}  // namespace gpuimg
