#include "core/io/tiff/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/base/error.hpp"
#include "core/io/bit_depth.hpp"
#include "core/io/limits.hpp"
#include "core/io/tiff/directory.hpp"
#include "core/io/tiff/tags.hpp"

namespace gpuimg {
namespace {

Error unsupported(const std::string& what) {
  return Error{
      fmt::format("a TIFF with {} is not supported; export it as plain grey or RGB", what)};
}

int compression(const TiffHandle& tiff) {
  return tiff.find<std::uint16_t>(TIFFTAG_COMPRESSION).value_or(COMPRESSION_NONE);
}

void check_decodable(const TiffHandle& tiff, const PageFormat& format) {
  if (!TIFFIsCODECConfigured(compression(tiff))) {
    throw Error(fmt::format("libtiff lacks the compression {}; save the file with LZW or Deflate",
                            compression(tiff)));
  }
  // tifffile sums such values and libtiff does not. The file cannot say which of them is right.
  if (compression(tiff) == COMPRESSION_NONE &&
      read_short(tiff, TIFFTAG_PREDICTOR) > PREDICTOR_NONE) {
    throw Error(
        "it has a predictor but no compression, so its values may be differences; save it "
        "without the predictor, or with LZW or Deflate");
  }
  // libtiff would give the differences for the values.
  if ((compression(tiff) == COMPRESSION_PACKBITS || compression(tiff) == COMPRESSION_LERC) &&
      read_short(tiff, TIFFTAG_PREDICTOR) > PREDICTOR_NONE) {
    throw Error("libtiff has no predictor for this compression; save the file with LZW or Deflate");
  }
  if (format.photometric == PHOTOMETRIC_LOGL || format.photometric == PHOTOMETRIC_LOGLUV) {
    throw unsupported("LogLuv values");
  }
  if (format.photometric == PHOTOMETRIC_YCBCR) {
    std::uint16_t across = 1, down = 1;
    TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
    if (across != 1 || down != 1) throw unsupported("subsampled YCbCr outside JPEG");
  }
  if (tiff.find<std::uint32_t>(TIFFTAG_IMAGEDEPTH).value_or(1) > 1) {
    throw unsupported("several planes in one page");
  }
}

ColourModel colour_model(const TiffHandle& tiff, const PageFormat& format) {
  std::uint16_t count = 0;
  const std::uint16_t* extras = nullptr;
  TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &extras);
  const bool has_alpha = count == 1 && extras[0] != EXTRASAMPLE_UNSPECIFIED;
  if (format.photometric == PHOTOMETRIC_RGB) {
    // Many writers do not label the fourth sample of RGB, and viewers take it for alpha.
    if (format.samples == 4) return ColourModel::rgba;
    if (format.samples == 3) return ColourModel::rgb;
  }
  const bool is_grey = format.photometric <= PHOTOMETRIC_MINISBLACK;
  return is_grey && format.samples == 2 && has_alpha ? ColourModel::grey_alpha : ColourModel::none;
}

// MaxSampleValue counts only where it reads as a camera's depth, such as 4095. Other writers put
// the brightest pixel there, or leave 255 in a 16-bit file.
int bits_in_use(const TiffHandle& tiff, const PageFormat& format) {
  const unsigned most = tiff.find<std::uint16_t>(TIFFTAG_MAXSAMPLEVALUE).value_or(0);
  const bool is_depth =
      most > 255 && std::has_single_bit(most + 1) && format.sample_format == SAMPLEFORMAT_UINT;
  return is_depth ? std::min(format.bits, std::popcount(most)) : format.bits;
}

}  // namespace

PixelType PageFormat::type() const {
  using enum PixelType;
  if (sample_format == SAMPLEFORMAT_IEEEFP && (bits == 16 || bits == 32 || bits == 64)) {
    return bits == 16 ? f16 : bits == 32 ? f32 : f64;
  }
  if ((bits >= 1 && bits <= 32) || bits == 64) {
    const int width = bits <= 8 ? 0 : bits <= 16 ? 1 : bits <= 32 ? 2 : 3;
    if (sample_format == SAMPLEFORMAT_INT) return std::array{i8, i16, i32, i64}.at(width);
    if (sample_format == SAMPLEFORMAT_UINT || sample_format == SAMPLEFORMAT_VOID) {
      return std::array{u8, u16, u32, u64}.at(width);
    }
  }
  throw unsupported(fmt::format("{}-bit {}samples", bits,
                                sample_format >= SAMPLEFORMAT_COMPLEXINT ? "complex " : ""));
}

PageFormat page_format(const TiffHandle& tiff) {
  const auto short_or = [&](std::uint32_t tag, std::uint16_t otherwise) {
    return tiff.find<std::uint16_t>(tag).value_or(otherwise);
  };
  PageFormat format{.width = tiff.find<std::uint32_t>(TIFFTAG_IMAGEWIDTH).value_or(0),
                    .height = tiff.find<std::uint32_t>(TIFFTAG_IMAGELENGTH).value_or(0),
                    .samples = short_or(TIFFTAG_SAMPLESPERPIXEL, 1),
                    .bits = short_or(TIFFTAG_BITSPERSAMPLE, 1),
                    .sample_format = short_or(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
                    .photometric = short_or(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)};
  format.planar = format.samples > 1 &&
                  short_or(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
  // YCbCr is only JPEG's way to store RGB, and the decoder undoes it.
  if (format.photometric == PHOTOMETRIC_YCBCR && compression(tiff) == COMPRESSION_JPEG &&
      !format.planar) {
    format.photometric = PHOTOMETRIC_RGB;
  }
  return format;
}

std::string_view page_description(const TiffHandle& tiff) {
  return tiff.find<const char*>(TIFFTAG_IMAGEDESCRIPTION).value_or("");
}

bool is_stored_plainly(const TiffHandle& tiff) {
  const PageFormat format = page_format(tiff);
  return !TIFFIsTiled(tiff.get()) && compression(tiff) == COMPRESSION_NONE &&
         format.bits == 8 * size_of(format.type()) &&
         tiff.find<std::uint16_t>(TIFFTAG_FILLORDER) != FILLORDER_LSB2MSB;
}

std::optional<Index> contiguous_offset(const TiffHandle& tiff) {
  if (!is_stored_plainly(tiff)) return std::nullopt;
  const std::uint64_t first = TIFFGetStrileOffset(tiff.get(), 0);
  std::uint64_t next = first;
  for (std::uint32_t strip = 0; strip < TIFFNumberOfStrips(tiff.get()); ++strip) {
    if (TIFFGetStrileOffset(tiff.get(), strip) != next) return std::nullopt;
    next += TIFFGetStrileByteCount(tiff.get(), strip);
  }
  return static_cast<Index>(first);
}

Palette colour_palette(const TiffHandle& tiff) {
  const PageFormat format = page_format(tiff);
  const std::uint16_t *red = nullptr, *green = nullptr, *blue = nullptr;
  if (format.photometric != PHOTOMETRIC_PALETTE || format.samples != 1 || format.bits > 16 ||
      format.sample_format != SAMPLEFORMAT_UINT ||
      TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) != 1) {
    return {};
  }
  Palette palette(std::size_t{1} << format.bits);
  // Entries have 16 bits, but some writers store 8.
  int shift = 0;
  for (std::size_t i = 0; i < palette.size(); ++i) {
    if (std::max({red[i], green[i], blue[i]}) > 255) shift = 8;
  }
  for (std::size_t i = 0; i < palette.size(); ++i) {
    palette[i] = {static_cast<std::uint8_t>(red[i] >> shift),
                  static_cast<std::uint8_t>(green[i] >> shift),
                  static_cast<std::uint8_t>(blue[i] >> shift)};
  }
  return palette;
}

ImageInfo page_info(const TiffHandle& tiff) {
  const PageFormat format = page_format(tiff);
  check_decodable(tiff, format);
  ImageInfo info{.extent = {format.width, format.height},
                 .channels = format.samples,
                 .type = format.type(),
                 .colour = colour_model(tiff, format)};
  check_limits(info);
  // A grey palette, or ImageJ's display table, only says how to show measured values.
  const bool has_colours = std::ranges::any_of(colour_palette(tiff), [](const auto& entry) {
    return entry[0] != entry[1] || entry[1] != entry[2];
  });
  if (has_colours && !page_description(tiff).starts_with("ImageJ=")) {
    info.channels = 3;
    info.type = PixelType::u8;
    info.colour = ColourModel::rgb;
  } else {
    set_bit_depth(info, bits_in_use(tiff, format));
  }
  read_carried_tags(tiff, info);
  return info;
}

}  // namespace gpuimg
