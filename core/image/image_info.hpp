#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/image/pixels.hpp"

namespace gpuimg {

using Vector3 = std::array<double, 3>;

// The anatomical meaning of the world's axes, where a file gives one.
enum class World { unknown, ras, lps };

// Where the voxels lie. Whatever the file does not say stays empty.
struct Geometry {
  std::array<std::optional<double>, 3> spacing;      // Positive, in `unit`.
  std::string unit;                                  // "um", "mm", "angstrom", ...
  std::optional<Vector3> origin;                     // The centre of voxel (0, 0, 0), in `unit`.
  std::optional<std::array<Vector3, 3>> directions;  // A unit vector for each of x, y and z.
  World world = World::unknown;

  // Makes `voxel` the new (0, 0, 0), after a crop or a pad.
  void move_origin_to(Offset voxel);
};

// What the channels mean. Alpha is always the last one, and never premultiplied by us.
enum class ColourModel { none, grey_alpha, rgb, rgba };

// An image is x × y × z voxels, times channels, times frames.
struct ImageInfo {
  Extent extent;
  Index channels = 1;
  Index frames = 1;
  PixelType type = PixelType::u8;
  ColourModel colour = ColourModel::none;
  std::vector<std::string> channel_names;  // Empty, or one for each channel.
  Geometry geometry;
  // What only some formats understand, carried untouched from reader to writer, under keys that
  // the reader chooses.
  std::map<std::string, std::string> metadata;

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
