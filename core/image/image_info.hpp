#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/image/geometry.hpp"
#include "core/image/pixels.hpp"

namespace gpuimg {

// What the channels mean. Alpha is always the last one, and never premultiplied by us.
enum class ColourModel { none, grey_alpha, rgb, rgba };

// How an image is shown to a person. The last two have zero frequency at their centre.
enum class Look { picture, spectrum, gains };

// The pieces of a store, each of which is decoded whole.
struct Chunks {
  Extent extent;
  Index bytes = 0;           // Of its values; 0 for a format that has none.
  Index skipped_planes = 0;  // From the first chunk's start to that of a crop.
};

// An image is x × y × z voxels, times channels, times frames.
struct ImageInfo {
  Extent extent;
  Index channels = 1;
  Index frames = 1;
  PixelType type = PixelType::u8;
  std::optional<PixelType> stored_type;  // Where a slope turns the file's numbers into `type`.
  std::optional<double> white;  // Where the file says that its values end below the type's.
  ColourModel colour = ColourModel::none;
  std::vector<std::string> channel_names;  // Empty, or one for each channel.
  Geometry geometry;
  Chunks chunks;
  Index levels = 1;  // Of the pyramid that it is a level of.
  // For mending a carried header: the file's voxels in each of these, and its frames before these.
  Vector3 shrunk_by{1, 1, 1};
  Index skipped_frames = 0;
  // What only some formats understand, carried untouched from reader to writer, under keys that
  // the reader chooses.
  std::map<std::string, std::string> metadata;

  Index voxel_bytes() const { return channels * size_of(type); }
  bool is_alpha(Index channel) const {
    return channel == channels - 1 &&
           (colour == ColourModel::grey_alpha || colour == ColourModel::rgba);
  }
  // "green" for a colour picture, the file's own name for a channel, or else nothing.
  std::string channel_name(Index channel) const;
};

// "640x480" or "512x512x64".
std::string to_string(Extent extent);

}  // namespace gpuimg
