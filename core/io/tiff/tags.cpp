#include "core/io/tiff/tags.hpp"

#include <fmt/core.h>

#include "core/io/header_text.hpp"
#include "core/io/metadata_keys.hpp"

namespace gpuimg {

void read_carried_tags(const TiffHandle& tiff, ImageInfo& info) {
  auto& metadata = info.metadata;
  std::uint32_t size = 0;
  const char* profile = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_ICCPROFILE, &size, &profile) == 1) {
    metadata[metadata_key::icc_profile].assign(profile, size);
  }
  if (const auto orientation = tiff.find<std::uint16_t>(TIFFTAG_ORIENTATION)) {
    metadata[metadata_key::orientation] = std::to_string(*orientation);
  }
  if (tiff.find<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE) {
    metadata[metadata_key::min_is_white] = "1";
  }
  const auto x = tiff.find<float>(TIFFTAG_XRESOLUTION), y = tiff.find<float>(TIFFTAG_YRESOLUTION);
  if (x && y) {
    const int unit = tiff.find<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT).value_or(RESUNIT_INCH);
    metadata[metadata_key::resolution_x] = fmt::format("{}", *x);
    metadata[metadata_key::resolution_y] = fmt::format("{}", *y);
    metadata[metadata_key::resolution_unit] = unit == RESUNIT_INCH         ? "in"
                                              : unit == RESUNIT_CENTIMETER ? "cm"
                                                                           : "none";
  }
}

void write_carried_tags(TiffHandle& tiff, const ImageInfo& info, bool first_page) {
  using header_text::parse;
  if (info.channels == 1 && info.metadata.contains(metadata_key::min_is_white)) {
    tiff.set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE);
  }
  if (const auto profile = icc_profile_for(info); first_page && !profile.empty()) {
    tiff.set(TIFFTAG_ICCPROFILE, static_cast<std::uint32_t>(profile.size()), profile.data());
  }
  const int orientation = parse<int>(metadata_of(info, metadata_key::orientation)).value_or(0);
  if (orientation >= 1 && orientation <= 8) tiff.set(TIFFTAG_ORIENTATION, orientation);
  const double x = parse<double>(metadata_of(info, metadata_key::resolution_x)).value_or(0);
  const double y = parse<double>(metadata_of(info, metadata_key::resolution_y)).value_or(0);
  if (x > 0 && y > 0) {
    const std::string_view unit = metadata_of(info, metadata_key::resolution_unit);
    tiff.set(TIFFTAG_XRESOLUTION, x);
    tiff.set(TIFFTAG_YRESOLUTION, y);
    tiff.set(TIFFTAG_RESOLUTIONUNIT, unit == "in"   ? RESUNIT_INCH
                                     : unit == "cm" ? RESUNIT_CENTIMETER
                                                    : RESUNIT_NONE);
  }
}

}  // namespace gpuimg
