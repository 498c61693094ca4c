#include <algorithm>

#include "core/io/metadata_keys.hpp"
#include "tests/io/files.hpp"

namespace gpuimg {
namespace {
using enum PixelType;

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
  const TestImage picture = random_picture(flat(1, u8));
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
  TestImage picture = random_picture(flat(3, u8));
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
