#pragma once

#include "core/blame.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/io/slab_io.hpp"
#include "core/ops/sift.hpp"
#include "core/pipeline/feature_job.hpp"
#include "core/preview/thumbnail.hpp"

namespace gpuimg {

// One side of a match: a feature file, or a picture whose features `sift` finds at its defaults.
// Errors name the file.
class MatchInput {
 public:
  struct Estimate {
    Index features = 0;
    double extraction_ms = 0;  // On one core.
  };

  explicit MatchInput(std::string path) : path_(std::move(path)), picture_(picture_of(path_)) {}

  // Itself, or `a.jpg` beside `a.jpg.txt`; empty if there is none.
  const std::string& picture() const { return picture_; }

  // Zeros for an input that will fail.
  Estimate estimate(Backend& cpu) {
    constexpr Index pixels_per_feature = 300;
    try {
      if (!is_picture()) return {std::ssize(features(cpu, ignore_warning).keypoints)};
      return {open_reader(path_, {}, ignore_warning)->info().extent.voxels() / pixels_per_feature,
              estimate_cpu_ms({path_}, *make_sift({}), {}, cpu)};
    } catch (const std::exception&) {
      return {};
    }
  }

  const Features& features(Backend& backend, const Warn& warn) {
    if (features_) return *features_;
    return features_.emplace(blaming(path_, [&] {
      return is_picture() ? extract_features(path_, *make_sift({}), {}, backend, warn)
                          : read_features(path_);
    }));
  }

  Thumbnail thumbnail(MemoryPool& host) const {
    return blaming(picture_, [&] {
      const auto reader = open_reader(picture_, {}, ignore_warning);
      const ImageInfo& image = reader->info();
      Thumbnail thumbnail(image, {0, image.channels});
      for_each_slab(image, host.limit(), 1, [&](const Slab& slab) {
        thumbnail.add(slab, read_slab(*reader, slab, host).pixels);
      });
      return thumbnail;
    });
  }

 private:
  // A picture is opened more than once, and has its say when its features are found.
  static void ignore_warning(const std::string& /*warning*/) {}

  static std::string picture_of(std::filesystem::path path) {
    if (!is_feature_format(path)) return path;
    path.replace_extension();
    std::error_code error;
    return !image_extension(path).empty() && is_regular_file(path, error) ? path.string() : "";
  }

  bool is_picture() const { return picture_ == path_; }

  std::string path_, picture_;
  std::optional<Features> features_;
};

}  // namespace gpuimg
