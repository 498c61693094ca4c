#include "tests/catch.hpp"

#include <sys/resource.h>
#include <tiffio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <functional>
#include <random>

#include "core/io/image_io.hpp"
#include "core/io/metadata_keys.hpp"

namespace gpuimg {
namespace {
namespace fs = std::filesystem;
using namespace std::string_literals;
using enum PixelType;

// Values as bytes, x fastest, then y, z, channel and frame.
struct Picture {
  ImageInfo info;
  std::string values;
};

template <class Value>
std::string bytes_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

Picture random_picture(const ImageInfo& info) {
  std::mt19937 random(7);
  std::string values(info.extent.voxels() * info.channels * info.frames * size_of(info.type), 0);
  // Without bit 6, no float is a NaN, whose payload a codec may change.
  for (char& byte : values)
    byte = static_cast<char>(random() & (is_float(info.type) ? 0xBF : 0xFF));
  return {info, values};
}

ImageInfo flat(Index channels, PixelType type, Extent extent = {37, 23}) {
  const std::array colours{ColourModel::none, ColourModel::grey_alpha, ColourModel::rgb,
                           ColourModel::rgba, ColourModel::none};
  return {.extent = extent, .channels = channels, .type = type, .colour = colours.at(channels - 1)};
}

// A slab's memory, with a gap after each plane, as the pipeline's cropped views have.
class SlabBuffer {
 public:
  SlabBuffer(const ImageInfo& info, ChannelLayout layout, const Slab& slab)
      : slab_(slab), info_(info) {
    Extent padded = slab.extent(info.extent.x);
    padded.y += slab.z.begin % 2;
    memory_.resize(padded.voxels() * info.channels * size_of(info.type));
    pixels = Pixels::dense(memory_.data(), info.type, layout, padded, info.channels)
                 .crop({0, padded.z}, {0, slab.y.size()});
  }

  // Calls `visit(value in the slab, its offset in Picture::values, its size)`.
  void for_each_value(const std::function<void(std::byte*, Index, Index)>& visit) const {
    const Index size = size_of(info_.type);
    for (Index channel = 0; channel < info_.channels; ++channel) {
      for (Index z = slab_.z.begin; z < slab_.z.end; ++z) {
        const Index plane = (slab_.frame * info_.channels + channel) * info_.extent.z + z;
        for (Index y = slab_.y.begin; y < slab_.y.end; ++y) {
          std::byte* row = pixels.row(channel, z - slab_.z.begin, y - slab_.y.begin);
          for (Index x = 0; x < info_.extent.x; ++x) {
            visit(row + x * pixels.step() * size,
                  ((plane * info_.extent.y + y) * info_.extent.x + x) * size, size);
          }
        }
      }
    }
  }

  Pixels pixels;

 private:
  Slab slab_;
  const ImageInfo& info_;
  std::vector<std::byte> memory_;
};

// Lowers the largest file size, which fails writes as a full disk does.
class SmallDisk {
 public:
  explicit SmallDisk(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit small{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~SmallDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int);
};

// A scratch folder, and the warnings given about its files.
class Files {
 public:
  Files() {
    std::string name = fs::temp_directory_path() / "gpuimg-io-XXXXXX";
    REQUIRE(mkdtemp(name.data()));
    folder = name;
  }
  ~Files() { fs::remove_all(folder); }

  void put(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
  }
  std::string get(const std::string& name) const {
    std::ifstream file(folder / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  // Writes the first plane in slabs of five rows, and the others in one.
  void save(const std::string& name, const Picture& picture, const WriteOptions& options = {}) {
    const Extent extent = picture.info.extent;
    StagedFiles staged;
    const auto writer = create_writer(folder / name, picture.info, options, staged, warn_);
    const auto write = [&](const Slab& slab) {
      const SlabBuffer buffer(picture.info, writer->layout(), slab);
      buffer.for_each_value([&](std::byte* value, Index offset, Index size) {
        std::memcpy(value, &picture.values[offset], size);
      });
      writer->write(slab, buffer.pixels);
    };
    for (Index frame = 0; frame < picture.info.frames; ++frame) {
      for (Index y = 0; y < extent.y; y += 5)
        write({frame, {0, 1}, {y, std::min(y + 5, extent.y)}});
      if (extent.z > 1) write({frame, {1, extent.z}, {0, extent.y}});
    }
    writer->finish();
    staged.commit();
  }

  // Reads the whole, and checks that random slabs in random order agree with it.
  Picture load(const std::string& name, const RawOptions& raw = {}) {
    const auto reader = open_reader(folder / name, {raw}, warn_);
    Picture picture = random_picture(reader->info());
    const ImageInfo& info = picture.info;
    const auto read_into = [&](std::string& values, const Slab& slab) {
      const SlabBuffer buffer(info, reader->layout(), slab);
      reader->read(slab, buffer.pixels);
      buffer.for_each_value([&](const std::byte* value, Index offset, Index size) {
        std::memcpy(&values[offset], value, size);
      });
    };
    for (Index frame = 0; frame < info.frames; ++frame) {
      read_into(picture.values, Slab::whole(info.extent, frame));
    }
    std::mt19937 random(11);
    const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
    const auto some_of = [&](Index size) {
      const Index begin = below(size);
      return Range{begin, begin + 1 + below(size - begin)};
    };
    for (int i = 0; i < 12; ++i) {
      std::string again = picture.values;
      read_into(again, {below(info.frames), some_of(info.extent.z), some_of(info.extent.y)});
      REQUIRE((again == picture.values));
    }
    return picture;
  }

  void check_round_trip(const std::string& name, const ImageInfo& info) {
    CAPTURE(name, info.channels, name_of(info.type));
    const Picture picture = random_picture(info);
    save(name, picture);
    const Picture back = load(name);
    CHECK(back.info.extent == info.extent);
    CHECK(back.info.channels == info.channels);
    CHECK(back.info.frames == info.frames);
    CHECK(back.info.type == info.type);
    CHECK(back.info.colour == info.colour);
    CHECK((back.values == picture.values));
  }

  // The action must fail with one line, "cause; remedy", that has `words` in it.
  static void check_error(const std::function<void()>& action, const std::string& words) {
    std::string message = "no error";
    try {
      action();
    } catch (const Error& error) {
      message = error.what();
    }
    CAPTURE(message, words);
    CHECK(message.find(words) != std::string::npos);
    CHECK(message.find("; ") != std::string::npos);
    CHECK(message.find('\n') == std::string::npos);
  }
  void check_refused(const std::string& name, const std::string& words,
                     const RawOptions& raw = {}) {
    CAPTURE(name);
    check_error([&] { load(name, raw); }, words);
  }

  fs::path folder;
  std::vector<std::string> warnings;

 private:
  Warn warn_ = [this](const std::string& text) { warnings.push_back(text); };
};

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran = false, char version = 1) {
  const std::string header = "{'descr': " + type +
                             ", 'fortran_order': " + (fortran ? "True" : "False") +
                             ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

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

TEST_CASE_METHOD(Files, "volumes of every type come back unchanged", "[io]") {
  for (const PixelType type : {u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64}) {
    check_round_trip("a.npy", {.extent = {13, 7, 4}, .frames = 2, .type = type});
    for (Index channels = 1; channels <= 5; ++channels) {
      ImageInfo info = flat(channels, type, {13, 7, 4});
      check_round_trip("a.TIF", info);
      info.frames = 3;
      check_round_trip("a.Vol", info);
    }
  }
  check_round_trip("several-strips.tif", flat(1, f64, {1000, 300}));
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Files, "lossless pictures come back unchanged, alpha included", "[io]") {
  for (const Index channels : {1, 2, 3, 4}) {
    for (const PixelType type : {u8, u16}) check_round_trip("a.png", flat(channels, type));
    for (const PixelType type : {u32, f16, f32}) check_round_trip("a.exr", flat(channels, type));
    check_round_trip("a.tga", flat(channels, u8));
    if (channels == 2) continue;
    check_round_trip("a.bmp", flat(channels, u8));
    for (const PixelType type : {u8, u16})
      check_round_trip("a.jp2", flat(channels, type, {70, 65}));
    if (channels == 4) continue;
    for (const PixelType type : {u8, u16}) check_round_trip("a.pnm", flat(channels, type));
    check_round_trip("a.pfm", flat(channels, f32));
  }
  check_round_trip("a.exr", flat(5, f32));
  check_round_trip("50% #1 %04d <UDIM>?a=b.PNG", flat(3, u8));
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Files, "JPEG follows the quality, whatever the file is called", "[io]") {
  const Picture picture = random_picture(flat(1, u8));
  save("best.jpg", picture, {.quality = 100});
  save("poor.jpg", picture, {.quality = 10});
  CHECK(get("poor.jpg").size() < get("best.jpg").size());
  put("misnamed.png", get("best.jpg"));
  // At quality 100 only the rounding of the transform's coefficients is left.
  CHECK(std::ranges::equal(load("misnamed.png").values, picture.values,
                           [](unsigned char a, unsigned char b) { return std::abs(a - b) <= 2; }));
}

TEST_CASE_METHOD(Files, "orientation and resolution are carried, not applied", "[io]") {
  const std::string name = GENERATE("a.jpg", "a.tif", "a.png");
  CAPTURE(name);
  Picture picture = random_picture(flat(3, u8));
  picture.info.metadata = {{metadata_key::orientation, "6"},
                           {metadata_key::resolution_x, "120"},
                           {metadata_key::resolution_y, "120"},
                           {metadata_key::resolution_unit, "cm"}};
  save(name, picture);
  const ImageInfo back = load(name).info;
  CHECK(back.extent == picture.info.extent);
  CHECK(metadata_of(back, metadata_key::orientation) == "6");
  const double per_cm = std::stod(back.metadata.at(metadata_key::resolution_x)) /
                        (metadata_of(back, metadata_key::resolution_unit) == "in" ? 2.54 : 1);
  CHECK(std::abs(per_cm - 120) < 0.01);  // PNG stores whole pixels a metre.
  CHECK_FALSE(back.geometry.spacing[0]);
}

TEST_CASE_METHOD(Files, "a .vol keeps its geometry and names, also when renamed", "[io]") {
  Picture picture = random_picture({.extent = {3, 4, 5}, .channels = 2});
  picture.info.channel_names = {"DAPI: 405", "two\nlines\\"};
  Geometry& geometry = picture.info.geometry;
  geometry = {.spacing = {0.1, 2.5, std::nullopt}, .unit = "um"};
  if (GENERATE(false, true)) {
    geometry.origin = Vector3{-1.5, 0, 1e-7};
    geometry.directions = {{{0, 1, 0}, {-1, 0, 0}, {0, 0, 1}}};
    geometry.world = World::ras;
  }
  save("042.vol", picture);
  CHECK(get("042.vol") == picture.values);
  CHECK(get("042.vol.nhdr").ends_with("\ndata file: 042.vol\n"));
  fs::rename(folder / "042.vol", folder / "b.vol");
  fs::rename(folder / "042.vol.nhdr", folder / "b.vol.nhdr");
  const ImageInfo back = load("b.vol").info;
  CHECK(back.channel_names == picture.info.channel_names);
  CHECK(back.geometry.spacing == geometry.spacing);
  CHECK(back.geometry.unit == "um");
  CHECK(back.geometry.origin == geometry.origin);
  CHECK(back.geometry.directions == geometry.directions);
  CHECK(back.geometry.world == geometry.world);
  CHECK(partners_of(folder / "b.vol") == std::vector{folder / "b.vol.nhdr"});
  CHECK(partners_of(folder / "042.vol").empty());
}

TEST_CASE_METHOD(Files, "options describe raw data, and win over a header", "[io]") {
  put("a.raw", "xx\1\2\3\4");
  CHECK(load("a.raw", {Extent{2}, u16, 2, true}).values == "\2\1\4\3");
  put("a.raw.nhdr",
      "\xEF\xBB\xBFNRRD0004\r\n# note\r\ntype: unsigned char\r\ndimension: 2\r\nsizes: 2 2\r\n"
      "kinds: vector domain\r\nencoding: raw\r\nbyteskip: -1\r\n");
  CHECK(load("a.raw").values == "\1\3\2\4");
  const ImageInfo info = load("a.raw", {.type = i8, .spacing = Vector3{1, 2, 3}}).info;
  CHECK(info.type == i8);
  CHECK(info.geometry.spacing[1] == 2.0);
  put("a.raw.nhdr", "NRRD0004\ntype: block\n");
  check_refused("a.raw", "a.raw.nhdr: \"type: block\"");
  CHECK(load("a.raw", {Extent{6}, u8}).values == "xx\1\2\3\4");
  CHECK(warnings.size() == 1);
}

TEST_CASE_METHOD(Files, "raw data of the wrong size get the options that would fit", "[io]") {
  put("a.vol", std::string(2000, 'x'));
  check_refused("a.vol", "--shape 10,10,10 --raw-type u16 would fit");
  check_refused("a.vol", "needs 4000 bytes, but the file has 2000; try --raw-type u16",
                {Extent{10, 10, 10}});
  check_refused("a.vol", "try --shape 10,10,5", {Extent{10, 10, 7}});
  check_refused("a.vol", "--raw-offset", {Extent{1}, u8, 2000});
  check_refused("a.vol", "2^48", {Extent{1 << 30, 1 << 30, 1 << 30}});
  check_refused("a.vol", "voxels along x", {Extent{Index{1} << 31}});
}

TEST_CASE_METHOD(Files, ".npy is read in every version, byte order and memory order", "[io]") {
  put("a.npy", npy("'>u2'", "(2, 3)", "\0\1\0\4\0\2\0\5\0\3\0\6"s, true, GENERATE(1, 2, 3)));
  CHECK(load("a.npy").values == bytes_of<std::uint16_t>({1, 2, 3, 4, 5, 6}));
  put("a.npy", npy("'|b1'", "(2L,)", "\1\0"s));
  CHECK(load("a.npy").info.type == u8);
}

TEST_CASE_METHOD(Files, "a Fortran array larger than the reader's window is put in order", "[io]") {
  const Extent extent{150, 130, 110};
  std::vector<std::int64_t> stored(extent.voxels()), expected(stored.size());
  for (Index i = 0; i < extent.voxels(); ++i) {
    const Index x = i % extent.x, y = i / extent.x % extent.y, z = i / extent.x / extent.y;
    stored[(x * extent.y + y) * extent.z + z] = expected[i] = i;
  }
  put("a.npy", npy("'<i8'", "(110, 130, 150)", bytes_of(stored), true));
  CHECK((load("a.npy").values == bytes_of(expected)));
}

TEST_CASE_METHOD(Files, ".npy writes channels as frames, and refuses what is no image", "[io]") {
  const Picture picture = random_picture(flat(3, u8));
  save("a.npy", picture);
  CHECK(warnings.size() == 1);
  CHECK(load("a.npy").info.frames == 3);
  CHECK(load("a.npy").values == picture.values);
  for (const auto& [type, shape, words] :
       std::vector<std::array<std::string, 3>>{{"'|O'", "(1,)", "objects"},
                                               {"[('a', '<f4')]", "(1,)", "records"},
                                               {"'<c8'", "(1,)", "unsupported type"},
                                               {"'|u1'", "(1, 1, 1, 1, 1)", "5 dimensions"},
                                               {"'|u1'", "(0, 4)", "0 voxels"},
                                               {"'|u1'", "(60000, 60000, 60000)", "truncated"}}) {
    put("a.npy", npy(type, shape, "12345678"));
    check_refused("a.npy", words);
  }
}

TEST_CASE_METHOD(Files, "PNM values are the file's numbers", "[io]") {
  const auto values_of = [&](const std::string& file) {
    put("a.pnm", file);
    return load("a.pnm").values;
  };
  CHECK(values_of("P5\n# note\n2 1\n4095\n\x0F\xFF\0\n"s) == bytes_of<std::uint16_t>({4095, 10}));
  CHECK(values_of("P2 2 1 1000 999 7") == bytes_of<std::uint16_t>({999, 7}));
  CHECK(values_of("P3 2 1 9\n1 2 3 4 5 6\n") == "\1\4\2\5\3\6");
  CHECK(values_of("P1 3 1\n10 1") == "\1\0\1"s);
  CHECK(values_of("P4 3 2\n\xA0\x40") == "\1\0\1\0\1\0"s);
  CHECK(values_of("Pf\n1 2\n2.5\n\x3F\x80\0\0\x40\0\0\0"s) == bytes_of<float>({2, 1}));
}

TEST_CASE_METHOD(Files, "TIFF is read from strips and tiles, planar or not", "[io]") {
  const bool tiled = GENERATE(false, true), planar = GENERATE(false, true);
  const int compression = GENERATE(COMPRESSION_NONE, COMPRESSION_LZW);
  const char* mode = GENERATE("wl", "wb8");
  CAPTURE(tiled, planar, compression, mode);
  const Picture picture = random_picture(flat(3, u16));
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

TEST_CASE_METHOD(Files, "bad inputs get one line with cause and remedy", "[io]") {
  check_refused("absent.png", "no such file");
  fs::create_directory(folder / "folder.tif");
  check_refused("folder.tif", "folder");
  put("notes.txt", "words");
  check_refused("notes.txt", ".txt");
  for (const std::string name :
       {"a.vol", "a.npy", "a.tif", "a.pgm", "a.png", "a.jpg", "a.exr", "a.bmp"}) {
    const Extent extent{64, 64, name == "a.tif" ? 4 : 1};
    save(name, random_picture(flat(1, nearest_writable_type(name, u8), extent)));
    const std::string whole = get(name);
    for (const std::size_t kept : {std::size_t{9}, whole.size() / 2, whole.size() - 40}) {
      put(name, whole.substr(0, kept));
      check_refused(name, name == "a.vol" ? "but the file has" : "truncated");
    }
    put(name, "");
    check_refused(name, "empty");
    put(name, "<html>This is not the picture that was asked for.</html>");
    check_refused(name, name == "a.vol" ? "but the file has" : "not");
  }
  if (geteuid() != 0) {  // Root reads anything.
    fs::permissions(folder / "a.png", fs::perms::none);
    check_refused("a.png", "permissions");
  }
}

TEST_CASE_METHOD(Files, "a writer refuses what its format cannot hold", "[io]") {
  const auto check = [&](const std::string& name, const ImageInfo& info, const std::string& words) {
    check_error([&] { save(name, random_picture(info)); }, words);
  };
  check("a.png", flat(1, u8, {2, 2, 2}), "volume");
  check("a.png", flat(1, f32), "f32");
  check("a.jpg", flat(4, u8), "4 channels");
  check("a.jpg", flat(1, u8, {70000}), "65500");
  check("a.png", {.frames = 2}, "2 frames");
  check("a.gif", flat(3, u8), "not written");
  check("a.xyz", flat(3, u8), ".xyz");
  CHECK(fs::is_empty(folder));
}

TEST_CASE_METHOD(Files, "a full disk is an error that leaves no file", "[io]") {
  const std::string name = GENERATE("a.vol", "a.npy", "a.tif", "a.ppm", "a.png", "a.jpg", "a.exr",
                                    "a.bmp", "a.tga", "a.webp", "a.jp2");
  CAPTURE(name);
  const Picture picture = random_picture(flat(3, nearest_writable_type(name, u8), {70, 65}));
  save(name, picture);
  const auto size = fs::file_size(folder / name);
  for (const fs::path& file : files_written_for(folder / name)) fs::remove(file);
  for (const auto room : {size / 2, size - 1}) {
    check_error(
        [&] {
          const SmallDisk disk(room);
          save(name, picture);
        },
        "free some space");
    CHECK(fs::is_empty(folder));
  }
}

TEST_CASE("names and types are matched to formats", "[io]") {
  CHECK(image_extension("x/a.OME.Tif") == ".ome.tif");
  CHECK(image_extension("a.vol.info").empty());
  CHECK(stem_of("x/a.b.ome.tif") == "a.b");
  CHECK(stem_of("a.csv") == "a");
  CHECK(nearest_writable_type("a.tif", i16) == i16);
  CHECK(nearest_writable_type("a.pfm", f16) == f32);
  CHECK(nearest_writable_type("a.exr", u8) == f16);
  CHECK(nearest_writable_type("a.exr", f64) == f32);
  CHECK(nearest_writable_type("a.png", f32) == u16);
}

}  // namespace
}  // namespace gpuimg
