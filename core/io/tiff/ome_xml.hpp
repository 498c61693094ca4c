#pragma once

#include <vector>

#include "core/base/error.hpp"
#include "core/io/limits.hpp"
#include "core/io/tiff/stack.hpp"

// What we use of OME-XML.
namespace gpuimg {

// A TiffData element: pages of one file that are successive planes.
struct OmeRun {
  std::string file, uuid;  // Both empty for the file that has the XML.
  Index first_page = 0;
  Index count = max_pages;  // At most, since the file or the image may end first.
  Index channel = 0, z = 0, frame = 0;
};

struct OmeImage {
  std::string order;  // As "XYZCT".
  Extent extent;
  Index channels = 1, frames = 1;  // Each sample of RGB counts as a channel.
  Index significant_bits = 0;      // 0 where the file does not say.
  std::vector<std::string> channel_names;
  Geometry geometry;
  std::vector<OmeRun> runs;
  std::vector<std::string> warnings;  // For whoever reads this image.
};

struct OmeDocument {
  std::string uuid;
  std::string metadata_file, metadata_uuid;  // Of a BinaryOnly file, which has no images itself.
  std::vector<OmeImage> images;
};

bool is_ome_xml(std::string_view text);
// The UUID of the file that has this XML, or nothing. It is quick however long the text is.
std::string ome_uuid(std::string_view text);
// The folder that begins an absolute path of Unix or Windows, with its last separator; else empty.
std::string_view absolute_folder(std::string_view path);
OmeDocument parse_ome_xml(std::string_view text);

// Whether the schema names the type.
bool ome_holds(PixelType type);
// For pages in the order channel, z, frame, or with a colour model's channels as samples. Adds the
// names of what it cannot say to `lost`.
std::string ome_description(const ImageInfo& info, std::vector<std::string>& lost);

}  // namespace gpuimg
