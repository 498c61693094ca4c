#include "core/io/tiff/page_decoder.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/io/limits.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace {

static_assert(std::endian::native == std::endian::little, "narrowing copies a value's first bytes");

// Sample `index` of a row of samples with up to 32 bits.
std::uint32_t sample_at(const std::byte* row, Index index, int bits) {
  if (bits % 8 == 0) {  // libtiff has put these in the machine's order.
    std::uint32_t value = 0;
    for (int i = 0; i < bits / 8; ++i) {
      value |= std::to_integer<std::uint32_t>(row[index * (bits / 8) + i]) << (8 * i);
    }
    return value;
  }
  const Index begin = index * bits, end = begin + bits;
  std::uint64_t window = 0;
  for (Index i = begin / 8; i < ceil_div(end, 8); ++i) {
    window = (window << 8) | std::to_integer<std::uint64_t>(row[i]);
  }
  return (window >> (round_up(end, 8) - end)) & ((std::uint64_t{1} << bits) - 1);
}

}  // namespace

PageDecoder::PageDecoder(TiffHandle& tiff, bool apply_palette)
    : tiff_(tiff),
      format_(page_format(tiff)),
      palette_(apply_palette ? colour_palette(tiff) : Palette{}),
      tiled_(TIFFIsTiled(tiff.get()) != 0),
      needs_conversion_(apply_palette || format_.bits != 8 * size_of(format_.type())),
      plain_(!apply_palette && is_stored_plainly(tiff)) {
  if (apply_palette && palette_.empty()) throw damaged_file("a page has lost its palette");
  if (tiled_) {
    block_width_ = tiff.find<std::uint32_t>(TIFFTAG_TILEWIDTH).value_or(0);
    block_height_ = tiff.find<std::uint32_t>(TIFFTAG_TILELENGTH).value_or(0);
  } else {
    block_width_ = format_.width;
    block_height_ = std::min<Index>(
        tiff.find<std::uint32_t>(TIFFTAG_ROWSPERSTRIP).value_or(UINT32_MAX), format_.height);
    fast_inflater_ = tiff.find<int>(TIFFTAG_DEFLATE_SUBCODEC);
  }
  check_limits({.extent = {block_width_, block_height_}, .channels = format_.samples});
  if (format_.photometric == PHOTOMETRIC_RGB &&
      tiff.find<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
    tiff.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }
}

void PageDecoder::read(Range columns, Range rows, const Pixels& out, BandCache& cache, Index page) {
  if (plain_) return read_uncompressed(columns, rows, out);
  const Range decoded{columns.begin / block_width_ * block_width_,
                      std::min(round_up(columns.end, block_width_), format_.width)};
  for (Index band = rows.begin / block_height_; band * block_height_ < rows.end; ++band) {
    const Range all = rows_of_band(band), wanted = all.shared_with(rows);
    const Pixels part = out.crop({0, 1}, wanted.moved_by(-rows.begin));
    if (wanted == all && columns == decoded) {
      decode_band(band, decoded, part);
      continue;
    }
    Pixels kept =
        Pixels::dense(nullptr, out.type, out.layout, {decoded.size(), block_height_}, out.channels);
    const BandCache::Band values =
        cache.get({page, band, decoded.begin, decoded.end}, kept.bytes(), [&](std::byte* data) {
          kept.data = data;
          decode_band(band, decoded, kept);
        });
    kept.data = values.get();
    copy_pixels(kept, {columns.begin - decoded.begin, wanted.begin - all.begin, 0}, part);
  }
}

Range PageDecoder::rows_of_band(Index band) const {
  return {band * block_height_, std::min((band + 1) * block_height_, format_.height)};
}

std::uint32_t PageDecoder::block_at(Index x, Index y, Index plane) const {
  return tiled_ ? TIFFComputeTile(tiff_.get(), x, y, 0, plane)
                : TIFFComputeStrip(tiff_.get(), y, plane);
}

void PageDecoder::read_uncompressed(Range columns, Range rows, const Pixels& out) {
  const Index stored_row = format_.stored_row_bytes(format_.width);
  for (Index plane = 0; plane < format_.samples / format_.step(); ++plane) {
    std::vector<ByteRun> runs;
    for (Index band = rows.begin / block_height_; band * block_height_ < rows.end; ++band) {
      const Range all = rows_of_band(band), wanted = all.shared_with(rows);
      const std::uint32_t strip = block_at(0, all.begin, plane);
      if (static_cast<Index>(TIFFGetStrileByteCount(tiff_.get(), strip)) <
          all.size() * stored_row) {
        throw damaged_file("a strip of the TIFF is shorter than its rows");
      }
      const Index first = static_cast<Index>(TIFFGetStrileOffset(tiff_.get(), strip)) +
                          format_.stored_row_bytes(columns.begin);
      for (Index y = wanted.begin; y < wanted.end; ++y) {
        const Index offset = first + (y - all.begin) * stored_row;
        if (runs.empty() || offset != runs.back().offset + runs.back().count)
          runs.push_back({offset, out.row(plane, 0, y - rows.begin), 0});
        runs.back().count += out.row_bytes();
      }
    }
    tiff_.file().read_runs(runs);
    convert_byte_order(out.row(plane, 0, 0), out.plane_bytes(), out.type,
                       TIFFIsBigEndian(tiff_.get()) != 0);
  }
}

void PageDecoder::decode_band(Index band, Range columns, const Pixels& out) {
  const Range rows = rows_of_band(band);
  const Index stored_row = format_.stored_row_bytes(block_width_);
  const Index stored = stored_row * (tiled_ ? block_height_ : rows.size());
  const Index pixel_bytes = out.step() * size_of(out.type);
  choose_inflater(rows.size());
  for (Index plane = 0; plane < format_.samples / format_.step(); ++plane) {
    if (!tiled_ && !needs_conversion_) {
      tiff_.decode(block_at(0, rows.begin, plane), {format_.width, rows.size()},
                   out.row(plane, 0, 0), stored);
      continue;
    }
    if (!block_) block_ = allocate_host(stored_row * block_height_);
    for (Index x = columns.begin; x < columns.end; x += block_width_) {
      const Index width = std::min(block_width_, format_.width - x);
      tiff_.decode(block_at(x, rows.begin, plane), {width, rows.size()}, block_.get(), stored);
      for (Index y = 0; y < rows.size(); ++y) {
        convert_row(block_.get() + y * stored_row, width,
                    out.row(plane, 0, y) + (x - columns.begin) * pixel_bytes);
      }
    }
  }
}

// A last strip may be padded to full height. libdeflate then leaves out the last run before the
// image's end, which libtiff ignores; the slower zlib stops at the very byte.
void PageDecoder::choose_inflater(Index rows) {
  if (!fast_inflater_) return;
  const Index full = tiff_.find<std::uint32_t>(TIFFTAG_ROWSPERSTRIP).value_or(UINT32_MAX);
  const bool may_be_padded = rows < full && full != UINT32_MAX;
  tiff_.set(TIFFTAG_DEFLATE_SUBCODEC, may_be_padded ? DEFLATE_SUBCODEC_ZLIB : *fast_inflater_);
}

void PageDecoder::convert_row(const std::byte* stored, Index pixels, std::byte* out) const {
  if (!needs_conversion_) {
    std::memcpy(out, stored, format_.stored_row_bytes(pixels));
    return;
  }
  if (!palette_.empty()) {
    for (Index x = 0; x < pixels; ++x) {
      std::memcpy(out + 3 * x, palette_[sample_at(stored, x, format_.bits)].data(), 3);
    }
    return;
  }
  const Index size = size_of(format_.type());
  const std::uint32_t sign =
      format_.sample_format == SAMPLEFORMAT_INT ? 1U << (format_.bits - 1) : 0;
  for (Index i = 0; i < pixels * format_.step(); ++i) {
    const std::uint32_t extended = (sample_at(stored, i, format_.bits) ^ sign) - sign;
    std::memcpy(out + i * size, &extended, size);
  }
}

}  // namespace gpuimg
