#include <fmt/core.h>

#include <algorithm>

#include "core/io/limits.hpp"
#include "core/io/slices.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

class SlicesWriter final : public Writer {
 public:
  SlicesWriter(fs::path path, ImageInfo info, const WriteOptions& options, StagedFiles& files,
               const Warn& warn)
      : path_(std::move(path)), info_(std::move(info)), options_(options), files_(files) {
    if (info_.frames > 1 || info_.extent.z > max_pages) {
      throw Error("a folder holds one frame of at most a million slices; write one file instead");
    }
    // It would be read back as part of this volume.
    const fs::path next = slice_path(path_, info_.extent.z, info_.extent.z);
    if (std::error_code ignored; fs::exists(next, ignored)) {
      throw Error(fmt::format("{} is left from a longer stack; empty the folder or choose another",
                              next.filename().string()));
    }
    start_slice(0, warn);
    layout_ = slice_->layout();
  }

  ChannelLayout layout() const override { return layout_; }

  void write(const Box& box, const Pixels& pixels) override {
    for (Index z = 0; z < box.z.size(); ++z) {
      if (!slice_) start_slice(box.z.begin + z, [](const std::string&) {});
      slice_->write({box.x, box.y, {0, 1}}, pixels.planes({z, z + 1}));
      if (box.y.end < info_.extent.y) continue;
      slice_->finish();
      slice_.reset();
    }
  }

  void finish() override {}  // Each slice was finished with its last row.

 private:
  void start_slice(Index z, const Warn& warn) {
    ImageInfo slice = info_;
    slice.extent.z = 1;
    if (slice.geometry.origin) slice.geometry.move_origin_to({0, 0, z});
    slice_ = create_writer(slice_path(path_, z, info_.extent.z), slice, options_, files_, warn);
  }

  fs::path path_;
  ImageInfo info_;
  WriteOptions options_;
  StagedFiles& files_;
  std::unique_ptr<Writer> slice_;
  ChannelLayout layout_ = ChannelLayout::planar;
};

}  // namespace

fs::path slice_path(const fs::path& path, Index z, Index planes) {
  const std::string name = path.filename(), stem = stem_of(path);
  const auto digits = std::max<std::size_t>(4, std::to_string(planes - 1).size());
  return path.parent_path() / fmt::format("{}_{:0{}}{}", stem, z, digits, name.substr(stem.size()));
}

fs::path first_slice_like(const fs::path& path) {
  std::string name = path.filename();
  const auto number = name.rfind('_') + 1, end = name.find_first_not_of("0123456789", number);
  if (number == 0 || end == std::string::npos || end < number + 4 || name[end] != '.') return {};
  return path.parent_path() / name.replace(number, end - number, "0000");
}

std::unique_ptr<Writer> create_slices(const fs::path& path, const ImageInfo& info,
                                      const WriteOptions& options, StagedFiles& files,
                                      const Warn& warn) {
  return std::make_unique<SlicesWriter>(path, info, options, files, warn);
}

}  // namespace gpuimg
