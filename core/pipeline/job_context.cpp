#include "core/pipeline/job_context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/blame.hpp"
#include "core/io/slices.hpp"
#include "core/ops/jpeg_codec.hpp"
#include "core/pipeline/channels.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {

JobContext::JobContext(const Job& job, const JobOptions& options)
    : job(job),
      options(options),
      result{job.input},
      warn([this](const std::string& warning) {
        const std::scoped_lock lock(warnings_mutex_);
        if (std::ranges::count(result.warnings, warning) == 0) result.warnings.push_back(warning);
      }),
      staged(std::make_shared<StagedFiles>(job.output)) {}

void JobContext::open() {
  if (reader) return;
  ReadOptions reading = options.read;
  reading.wanted_channels = [this](const ImageInfo& image) {
    return pick_channels(image, options.channel);
  };
  result.ms.read = elapsed_ms([&] { reader = open_input(job.input, job.slices, reading, warn); });
  result.shape = input().extent;
  channels = pick_channels(input(), options.channel);
  if (!options.channel.empty()) result.channel = describe_channel(input(), channels.begin);
}

void JobContext::read_ahead() {
  constexpr Index most_bytes = Index{512} << 20;
  if (reader->coded_jpeg() != nullptr ||
      input().extent.voxels() * voxel_bytes(input()) > most_bytes)
    return;
  ahead_ = read(Slab::whole(input().extent), ahead_memory_);
}

void JobContext::use_jpeg_codec(MemoryNeed need) {
  Backend& backend = *backends.main;
  if (need.back_end <= backend.memory().limit()) jpeg_codec = backend.jpeg();
  if (jpeg_codec == nullptr) return;
  const CodedJpeg* coded = nullptr;
  result.ms.read += elapsed_ms([&] { coded = reader->coded_jpeg(); });
  if (coded == nullptr) return;
  const Stopwatch watch;
  PixelBuffer picture = make_slab_buffer(*reader, Slab::whole(input().extent), backend.memory());
  if (jpeg_codec->decode(*coded, picture.pixels)) {
    auto in_place =
        std::make_unique<DecodedPicture>(std::move(reader), backend, std::move(picture));
    decoded = in_place.get();
    reader = std::move(in_place);
  }
  result.ms.upload += watch.ms();
}

std::filesystem::path JobContext::scratch_folder() const {
  return std::filesystem::absolute(job.output).parent_path();
}

PixelBuffer JobContext::take(const Slab& slab, MemoryPool& pool) {
  if (auto ahead = std::exchange(ahead_, std::nullopt)) {
    const Slab whole = Slab::whole(input().extent);
    if (slab.frame == 0 && slab.z == whole.z && slab.y == whole.y) return std::move(*ahead);
  }
  return read_slab(*reader, slab, pool);
}

PixelBuffer JobContext::read(const Slab& slab, MemoryPool& pool) {
  const Stopwatch watch;
  PixelBuffer buffer = take(slab, pool);
  result.ms.read += watch.ms();
  return buffer;
}

void JobContext::read_into(const Slab& slab, const Pixels& pixels) {
  result.ms.read += elapsed_ms([&] { read_slab(*reader, slab, pixels); });
}

std::optional<Pixels> JobContext::decoded_on(const Backend& backend, const Slab& slab) const {
  return decoded != nullptr && &backend == backends.main ? decoded->in_place(slab) : std::nullopt;
}

JobOutput& JobContext::start_output(ImageInfo image, ResultKind kind) {
  image.type = options.type ? *options.type : blaming(job.output, [&] {
    return default_output_type(job.output, input().type, kind, warn);
  });
  const bool keeps_scale = kind != ResultKind::rescaled && kind != ResultKind::zero_mean;
  JobOutput& output = outputs.emplace_front(std::move(image), keeps_scale);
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

void JobContext::require_agreement(const Agreement& agreement, double main_ms, double other_ms) {
  result.verification = backends.verification(agreement, main_ms, other_ms);
  if (agreement.agrees()) return;
  throw Error(fmt::format(
      "the back ends differ by {:.3g} ({}), more than the {:.3g} allowed; use --backend cpu and "
      "report this",
      agreement.difference, agreement.measure, agreement.tolerance));
}

void JobContext::finish() {
  const std::string_view decoder = decoded != nullptr ? jpeg_codec->name() : reader->codec();
  if (!decoder.empty()) result.results.emplace_back("decoder", std::string(decoder));
  if (!outputs.empty() && !outputs.front().codec().empty())
    result.results.emplace_back("encoder", std::string(outputs.front().codec()));
  for (JobOutput& output : outputs) {
    output.finish();
    result.ms.write += output.write_ms();
    std::ranges::copy(output.files(files), std::back_inserter(result.outputs));
  }
  if (!job.preview.empty()) result.outputs.push_back(job.preview);
}

}  // namespace gpuimg
