#include <tiffio.h>

#include <map>

#include "core/io/metadata_keys.hpp"
#include "tests/io/files.hpp"

namespace gpuimg {
namespace {
namespace fs = std::filesystem;
using namespace std::string_literals;
using enum PixelType;

// Makes the kinds of TIFF that our writer does not.
struct ForeignTiff {
  ForeignTiff(const fs::path& path, const char* mode)
      : tiff(TIFFOpen(path.c_str(), mode), TIFFClose) {}

  void set(std::uint32_t tag, Index value) const {
    REQUIRE(TIFFSetField(tiff.get(), tag, static_cast<int>(value)));
  }
  void begin_page(Extent extent, int bits, int samples, int photometric) const {
    set(TIFFTAG_IMAGEWIDTH, extent.x);
    set(TIFFTAG_IMAGELENGTH, extent.y);
    set(TIFFTAG_BITSPERSAMPLE, bits);
    set(TIFFTAG_SAMPLESPERPIXEL, samples);
    set(TIFFTAG_PHOTOMETRIC, photometric);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  }
  void end_page(std::string strip) const {
    REQUIRE(TIFFWriteEncodedStrip(tiff.get(), 0, strip.data(), std::ssize(strip)) > 0);
    REQUIRE(TIFFWriteDirectory(tiff.get()));
  }

  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff;
};

TEST_CASE_METHOD(Files, "TIFF is read from strips and tiles, planar or not", "[io]") {
  const bool tiled = GENERATE(false, true), planar = GENERATE(false, true);
  const int compression = GENERATE(COMPRESSION_NONE, COMPRESSION_LZW);
  const char* mode = GENERATE("wl", "wb8");
  CAPTURE(tiled, planar, compression, mode);
  const TestImage picture = random_picture(flat(3, u16));
  const Extent extent = picture.info.extent, block{tiled ? 16 : extent.x, 16};
  {
    const ForeignTiff file(folder / "a.tif", mode);
    TIFF* tiff = file.tiff.get();
    file.begin_page(extent, 16, 3, PHOTOMETRIC_RGB);
    file.set(TIFFTAG_COMPRESSION, compression);
    if (planar) file.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_SEPARATE);
    if (tiled) file.set(TIFFTAG_TILEWIDTH, block.x);
    file.set(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, block.y);
    const Index step = planar ? 1 : 3;
    std::map<std::uint32_t, std::string> blocks;
    for (Index i = 0; i < extent.voxels() * 3; ++i) {
      const Index x = i % extent.x, y = i / extent.x % extent.y, channel = i / extent.voxels();
      const Index band = channel / step * ceil_div(extent.y, block.y) + y / block.y;
      std::string& bytes = blocks[band * ceil_div(extent.x, block.x) + x / block.x];
      bytes.resize(block.voxels() * step * 2);
      bytes.replace(((y % block.y * block.x + x % block.x) * step + channel % step) * 2, 2,
                    picture.values, i * 2, 2);
    }
    const auto write = tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
    for (auto& [index, bytes] : blocks)
      REQUIRE(write(tiff, index, bytes.data(), std::ssize(bytes)) > 0);
  }
  CHECK((load("a.tif").values == picture.values));
}

TEST_CASE_METHOD(Files, "TIFF samples are unpacked, but not stretched or inverted", "[io]") {
  const ForeignTiff file(folder / "a.tif", "w");
  SECTION("12 bits, min-is-white") {
    file.begin_page({1, 2}, 12, 1, PHOTOMETRIC_MINISWHITE);
    file.end_page("\xAB\xC0\x00\x10"s);
    save("b.tif", load("a.tif"));
    CHECK(load("b.tif").values == bytes_of<std::uint16_t>({0xABC, 1}));
    CHECK(load("b.tif").info.metadata.contains(metadata_key::min_is_white));
  }
  SECTION("4 bits with a sign") {
    file.begin_page({2}, 4, 1, PHOTOMETRIC_MINISBLACK);
    file.set(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_INT);
    file.end_page("\xF7");
    CHECK(load("a.tif").values == bytes_of<std::int8_t>({-1, 7}));
  }
  SECTION("a palette applies unless it is grey") {
    const bool grey = GENERATE(false, true);
    const std::array<std::uint16_t, 2> red{0x0100, 0x0200}, other{0x0300, 0x0400};
    file.begin_page({2}, 1, 1, PHOTOMETRIC_PALETTE);
    TIFFSetField(file.tiff.get(), TIFFTAG_COLORMAP, (grey ? other : red).data(), other.data(),
                 other.data());
    file.end_page("\x80");
    CHECK(load("a.tif").values == (grey ? "\1\0"s : "\2\1\4\3\4\3"s));
  }
  SECTION("JPEG's YCbCr becomes RGB") {
    file.begin_page({16, 16}, 8, 3, PHOTOMETRIC_YCBCR);
    file.set(TIFFTAG_COMPRESSION, COMPRESSION_JPEG);
    file.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    std::string strip;
    for (int i = 0; i < 256; ++i) strip += "\x78\x10\x40";
    file.end_page(strip);
    const std::string values = load("a.tif").values;
    // A flat colour only suffers rounding, in the quantiser and the two colour conversions.
    for (int c = 0; c < 3; ++c) CHECK(std::abs(values.at(c * 256L) - strip[c]) <= 3);
  }
  SECTION("reduced copies are passed over, and pages of another size get a warning") {
    for (const std::string page : {"ab", "r", "xyz", "cd"}) {
      file.begin_page({std::ssize(page)}, 8, 1, PHOTOMETRIC_MINISBLACK);
      if (page == "r") file.set(TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE);
      file.end_page(page);
    }
    CHECK(load("a.tif").values == "abcd");
    CHECK(warnings.at(0).starts_with("left out 1 page"));
  }
}

}  // namespace
}  // namespace gpuimg
