#pragma once

#include <string_view>

#include "core/io/file.hpp"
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
};

// A row of the table in formats.cpp.
struct Format {
  std::string_view name;
  std::vector<std::string_view> extensions;  // Lower case, with the dot.
  std::unique_ptr<Reader> (*open)(const ReadRequest&) = nullptr;
  std::unique_ptr<Writer> (*create)(const WriteRequest&) = nullptr;  // Null if only read.
  Capacity holds;
  // Where the header beside a data file is, for a format that has one.
  std::filesystem::path (*header_of)(const std::filesystem::path&) = nullptr;
};

const std::vector<Format>& all_formats();

}  // namespace gpuimg
