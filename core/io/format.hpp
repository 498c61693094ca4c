#pragma once

#include <string_view>

#include "core/io/files/file.hpp"
#include "core/io/image_io.hpp"
#include "core/io/limits.hpp"

namespace gpuimg {

struct Format;

struct ReadRequest {
  const Format& format;
  const std::filesystem::path& path;
  std::shared_ptr<InputFile> file;
  const ReadOptions& options;
  const Warn& warn;
};

// `info` has been checked against the format's capacity.
struct WriteRequest {
  const Format& format;
  const std::filesystem::path& path;
  const ImageInfo& info;
  const WriteOptions& options;
  StagedFiles& files;
  const Warn& warn;
};

// What a format's writer can store.
struct Capacity {
  std::vector<PixelType> types;  // In the order of PixelType.
  std::vector<Index> channels;   // Empty for any number.
  Index planes = 1;
  Index frames = 1;
  Index side = max_axis_voxels;
  Index least_side = 1;
};

// What a format's writer stores beside the values. The loss of anything else gets a warning.
struct Keeps {
  bool spacing = false, origin = false, directions = false, world = false, frame_time = false;
  bool colour_profile = false, orientation = false, min_is_white = false, channel_names = false;
  bool value_calibration = false;
};

using RelatedFiles = std::vector<std::filesystem::path> (*)(const std::filesystem::path&);

// A row of the table in formats.cpp.
struct Format {
  std::string_view name;
  std::vector<std::string_view> extensions;  // Lower case, with the dot.
  std::unique_ptr<Reader> (*open)(const ReadRequest&) = nullptr;
  std::unique_ptr<Writer> (*create)(const WriteRequest&) = nullptr;  // Null if only read.
  Capacity holds;
  Keeps keeps;
  RelatedFiles also_written = nullptr;  // The other files that the writer makes.
  RelatedFiles partners = nullptr;      // The other files that the reader may use. May throw.
};

const std::vector<Format>& all_formats();

}  // namespace gpuimg
