#include "core/io/pictures/photo_blocks.hpp"

#include <OpenImageIO/tiffutils.h>

#include "core/base/text.hpp"
#include "core/io/metadata_keys.hpp"

namespace gpuimg {

void encode_photo_blocks(OIIO::ImageSpec facts, ImageInfo& info) {
  if (facts.extra_attribs.empty()) return;
  if (const auto orientation = parse_number<int>(metadata_of(info, metadata_key::orientation))) {
    facts.attribute("Orientation", *orientation);
  }
  std::vector<char> exif, iptc;
  OIIO::encode_exif(facts, exif, OIIO::endian::native);
  OIIO::encode_iptc_iim(facts, iptc);
  info.metadata[metadata_key::exif].assign(exif.begin(), exif.end());
  info.metadata[metadata_key::iptc].assign(iptc.begin(), iptc.end());
  info.metadata[metadata_key::xmp] = OIIO::encode_xmp(facts, /*minimal=*/true);
}

OIIO::ImageSpec decode_photo_blocks(const ImageInfo& info) {
  OIIO::ImageSpec facts;
  if (const auto comment = metadata_of(info, metadata_key::comment); !comment.empty()) {
    facts.attribute("ImageDescription", std::string(comment));
  }
  constexpr std::size_t tiff_header_bytes = 8;
  if (const auto exif = metadata_of(info, metadata_key::exif); exif.size() > tiff_header_bytes) {
    OIIO::decode_exif(OIIO::string_view(exif.data(), exif.size()), facts);
  }
  if (const auto xmp = metadata_of(info, metadata_key::xmp); !xmp.empty()) {
    OIIO::decode_xmp(OIIO::string_view(xmp.data(), xmp.size()), facts);
  }
  if (const auto iptc = metadata_of(info, metadata_key::iptc); !iptc.empty()) {
    OIIO::decode_iptc_iim(iptc.data(), static_cast<int>(iptc.size()), facts);
  }
  return facts;
}

}  // namespace gpuimg
