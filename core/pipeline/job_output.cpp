#include "core/pipeline/job_output.hpp"

#include <algorithm>

#include "core/blame.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/io/slices.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {

JobOutput::JobOutput(ImageInfo image, bool keeps_scale) : image_(std::move(image)) {
  if (!keeps_scale) image_.metadata.erase(metadata_key::imagej_ranges);
}

void JobOutput::write_to(const std::string& path, bool as_slices, const WriteOptions& options,
                         StagedFiles& files, const Warn& warn) {
  path_ = path;
  as_slices_ = as_slices;
  const auto create = as_slices ? create_slices : create_writer;
  blaming(path_, [&] {
    write_ms_ += elapsed_ms([&] { writer_ = create(path, image_, options, files, warn); });
  });
  codec_ = writer_->codec();
}

void JobOutput::show(const Slab& slab, const Pixels& pixels) {
  if (thumbnail_) thumbnail_->add(slab, pixels);
}

void JobOutput::write(const Slab& slab, const Pixels& pixels) {
  show(slab, pixels);
  if (!writer_) return;
  blaming(path_, [&] { write_ms_ += elapsed_ms([&] { writer_->write(slab, pixels); }); });
}

void JobOutput::write_jpeg_stream(std::span<const std::byte> stream, std::string_view codec) {
  codec_ = codec;
  blaming(path_, [&] { write_ms_ += elapsed_ms([&] { writer_->write_jpeg_stream(stream); }); });
}

void JobOutput::finish() {
  if (writer_) blaming(path_, [&] { write_ms_ += elapsed_ms([&] { writer_->finish(); }); });
}

PixelBuffer JobOutput::make_buffer(const Slab& slab, MemoryPool& pool) const {
  return {pool, image_.type, layout(), slab.extent(image_.extent.x), image_.channels};
}

std::vector<std::string> JobOutput::files(const StagedFiles& staged) const {
  if (!writer_) return {};
  if (as_slices_) return {std::filesystem::path(path_).parent_path()};
  std::vector<std::string> names;
  for (const auto& file : files_written_for(path_)) {
    if (std::ranges::count(staged.files(), file, &StagedFiles::File::target) > 0)
      names.push_back(file);
  }
  return names;
}

}  // namespace gpuimg
