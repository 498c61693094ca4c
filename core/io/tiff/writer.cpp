#include <algorithm>

#include "core/io/metadata_keys.hpp"
#include "core/io/tiff/tags.hpp"
#include "core/io/tiff/tiff.hpp"

namespace gpuimg {
namespace {

Index rows_per_strip(const ImageInfo& info) {
  constexpr Index strip_bytes = Index{1} << 20;
  const Index row_bytes = info.extent.x * info.channels * size_of(info.type);
  return std::clamp<Index>(strip_bytes / row_bytes, 1, info.extent.y);
}

// Whether the file, with generous room for its directories, outgrows 32-bit offsets.
bool needs_bigtiff(const ImageInfo& info) {
  const Index strips = ceil_div(info.extent.y, rows_per_strip(info));
  const Index directory_bytes = 512 + 8 * strips + 8 * info.channels;
  return stored_bytes(info) + info.extent.z * directory_bytes + std::ssize(icc_profile_for(info)) >
         Index{UINT32_MAX};
}

// A page is a z plane, and holds all its channels as samples.
class TiffWriter final : public Writer {
 public:
  explicit TiffWriter(const WriteRequest& request)
      : info_(request.info),
        file_(request.files.stage(request.path)),
        tiff_(file_.descriptor(), needs_bigtiff(info_) ? "w8" : "w") {}

  ChannelLayout layout() const override { return ChannelLayout::interleaved; }

  void write(const Slab& slab, const Pixels& pixels) override {
    const Index strip_rows = rows_per_strip(info_);
    for (Index z = slab.z.begin; z < slab.z.end; ++z) {
      if (slab.y.begin == 0) describe_page(z);
      // libtiff appends to a strip, so slabs may end in the middle of one.
      for (Index y = slab.y.begin; y < slab.y.end;) {
        const Index end = std::min(round_up(y + 1, strip_rows), slab.y.end);
        const Index bytes = (end - y) * pixels.row_bytes();
        std::byte* rows = pixels.row(0, z - slab.z.begin, y - slab.y.begin);
        tiff_.check(TIFFWriteRawStrip(tiff_.get(), y / strip_rows, rows, bytes) == bytes);
        y = end;
      }
      if (slab.y.end == info_.extent.y) tiff_.check(TIFFWriteDirectory(tiff_.get()) == 1);
    }
  }

  void finish() override {
    tiff_.close();
    file_.close();
  }

 private:
  void describe_page(Index z) {
    const bool is_rgb = info_.colour == ColourModel::rgb || info_.colour == ColourModel::rgba;
    tiff_.set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(info_.extent.x));
    tiff_.set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(info_.extent.y));
    tiff_.set(TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(rows_per_strip(info_)));
    tiff_.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(info_.channels));
    tiff_.set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(info_.type)));
    tiff_.set(TIFFTAG_SAMPLEFORMAT, is_float(info_.type)      ? SAMPLEFORMAT_IEEEFP
                                    : is_unsigned(info_.type) ? SAMPLEFORMAT_UINT
                                                              : SAMPLEFORMAT_INT);
    tiff_.set(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    tiff_.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    tiff_.set(TIFFTAG_PHOTOMETRIC, is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    std::vector<std::uint16_t> extras(info_.channels - (is_rgb ? 3 : 1), EXTRASAMPLE_UNSPECIFIED);
    if (!extras.empty()) {
      if (info_.is_alpha(info_.channels - 1)) extras.back() = EXTRASAMPLE_UNASSALPHA;
      tiff_.set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
    }
    write_carried_tags(tiff_, info_, z == 0);
  }

  ImageInfo info_;
  OutputFile file_;
  TiffHandle tiff_;
};

}  // namespace

std::unique_ptr<Writer> create_tiff(const WriteRequest& request) {
  if (image_extension(request.path).starts_with(".ome.")) {
    request.warn("it is written as a plain TIFF, with no OME description");
  }
  return std::make_unique<TiffWriter>(request);
}

}  // namespace gpuimg
