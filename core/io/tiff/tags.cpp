#include "core/io/tiff/tags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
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
    // Nothing is printed at a dot of 10 µm or less, so this is a microscope's calibration.
    if (unit == RESUNIT_CENTIMETER && std::min(*x, *y) >= 1000 && std::isfinite(*x + *y)) {
      info.geometry = {.spacing = {1e4 / *x, 1e4 / *y}, .unit = "um"};
      return;
    }
    metadata[metadata_key::resolution_x] = fmt::format("{}", *x);
    metadata[metadata_key::resolution_y] = fmt::format("{}", *y);
    metadata[metadata_key::resolution_unit] = unit == RESUNIT_INCH         ? "in"
                                              : unit == RESUNIT_CENTIMETER ? "cm"
                                                                           : "none";
  }
}

void write_carried_tags(Directory& page, const ImageInfo& info) {
  const Index orientation =
      parse_number<Index>(metadata_of(info, metadata_key::orientation)).value_or(0);
  if (orientation >= 1 && orientation <= 8)
    page.set(TIFFTAG_ORIENTATION, TIFF_SHORT, {orientation});
  const auto resolution = [&](const char* key) {
    return nearest_rational(parse_number<double>(metadata_of(info, key)).value_or(0));
  };
  const auto x = resolution(metadata_key::resolution_x), y = resolution(metadata_key::resolution_y);
  if (!x || !y) return;
  const std::string_view unit = metadata_of(info, metadata_key::resolution_unit);
  page.set(TIFFTAG_XRESOLUTION, *x);
  page.set(TIFFTAG_YRESOLUTION, *y);
  page.set(TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT,
           {unit == "in"   ? RESUNIT_INCH
            : unit == "cm" ? RESUNIT_CENTIMETER
                           : RESUNIT_NONE});
}

}  // namespace gpuimg
