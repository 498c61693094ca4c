#pragma once

#include <string_view>

#include "core/image/image_info.hpp"

// The entries of ImageInfo::metadata that several formats share. Numbers are decimal text.
namespace gpuimg::metadata_key {

inline constexpr const char* icc_profile = "icc_profile";    // The profile's bytes.
inline constexpr const char* orientation = "orientation";    // As in EXIF, 1 to 8.
inline constexpr const char* resolution_x = "resolution_x";  // Pixels in a unit, for printing.
inline constexpr const char* resolution_y = "resolution_y";
inline constexpr const char* resolution_unit = "resolution_unit";  // "in", "cm" or "none".
inline constexpr const char* min_is_white = "min_is_white";  // Present when 0 is shown as white.
// A photograph's blocks, without what a container puts round them.
inline constexpr const char* exif = "exif";  // From its TIFF header on.
inline constexpr const char* xmp = "xmp";
inline constexpr const char* iptc = "iptc";  // IIM records.
inline constexpr const char* comment = "comment";
// ImageJ's lines that turn stored numbers into values, such as Hounsfield units.
inline constexpr const char* imagej_calibration = "imagej_calibration";
// How Fiji shows the channels. The LUTs and ranges have a record of fixed size for each channel.
inline constexpr const char* imagej_luts = "imagej_luts";      // 256 reds, then greens, then blues.
inline constexpr const char* imagej_ranges = "imagej_ranges";  // Two doubles: black and white.
inline constexpr const char* imagej_mode = "imagej_mode";      // Present where it counts channels.
// Names something of the input's that matters, and that no writer can give back.
inline constexpr const char* left_behind = "left_behind";

}  // namespace gpuimg::metadata_key

namespace gpuimg {

// Empty where there is no such entry.
inline std::string_view metadata_of(const ImageInfo& info, const std::string& key) {
  const auto entry = info.metadata.find(key);
  return entry == info.metadata.end() ? std::string_view{} : entry->second;
}

// Empty unless the profile still fits the channels: one channel of a colour picture is grey.
inline std::string_view icc_profile_for(const ImageInfo& info) {
  constexpr std::size_t colour_space_offset = 16;
  const std::string_view profile = metadata_of(info, metadata_key::icc_profile);
  const bool fits = profile.size() > colour_space_offset &&
                    profile.substr(colour_space_offset, 4) == (info.channels < 3 ? "GRAY" : "RGB ");
  return fits ? profile : std::string_view{};
}

}  // namespace gpuimg
