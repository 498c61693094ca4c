#pragma once

#include "core/io/slab_io.hpp"
#include "core/pipeline/job.hpp"
#include "core/preview/thumbnail.hpp"

namespace gpuimg {

// One image that a job makes: for a file, for the preview, or for both.
class JobOutput {
 public:
  // The input's display ranges are dropped, unless the values keep their scale.
  explicit JobOutput(ImageInfo image, bool keeps_scale = false);

  // These throw FileError.
  void write_to(const std::string& path, bool as_slices, const WriteOptions& options,
                StagedFiles& files, const Warn& warn);
  void write(const Slab& slab, const Pixels& pixels);
  void write_jpeg_stream(std::span<const std::byte> stream, std::string_view codec);
  void finish();

  void show(const Slab& slab, const Pixels& pixels);  // What write() does for the preview.
  void show_as(Look look) { thumbnail_.emplace(image_, Range{0, image_.channels}, look); }

  const ImageInfo& image() const { return image_; }
  ChannelLayout layout() const { return writer_ ? writer_->layout() : ChannelLayout::planar; }
  PixelBuffer make_buffer(const Slab& slab, MemoryPool& pool) const;
  const std::optional<Thumbnail>& thumbnail() const { return thumbnail_; }
  double write_ms() const { return write_ms_; }
  bool takes_jpeg_stream() const { return writer_ && writer_->takes_jpeg_stream(); }
  std::string_view codec() const { return codec_; }
  std::vector<std::string> files(const StagedFiles& staged) const;

 private:
  ImageInfo image_;
  std::string path_;
  std::string_view codec_;
  bool as_slices_ = false;
  std::unique_ptr<Writer> writer_;
  std::optional<Thumbnail> thumbnail_;
  double write_ms_ = 0;
};

}  // namespace gpuimg
