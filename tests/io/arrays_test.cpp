#include "tests/io/files.hpp"

namespace gpuimg {
namespace {
namespace fs = std::filesystem;
using namespace std::string_literals;
using enum PixelType;

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran = false, char version = 1) {
  const std::string header = "{'descr': " + type +
                             ", 'fortran_order': " + (fortran ? "True" : "False") +
                             ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

TEST_CASE_METHOD(Files, "a .vol keeps its geometry and names, also when renamed", "[io]") {
  TestImage picture = random_picture({.extent = {3, 4, 5}, .channels = 2});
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
  const TestImage picture = random_picture(flat(3, u8));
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

}  // namespace
}  // namespace gpuimg
