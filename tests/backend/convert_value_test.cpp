#include <cmath>

#include "core/backend/convert_value.hpp"
#include "core/image/visit_type.hpp"
#include "core/io/box_io.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {

TEST_CASE("results are rounded to even, clamped and counted in every type", "[backend]") {
  const auto [type, low, high, clipped] = GENERATE(table<PixelType, double, double, Index>({
      {PixelType::u8, 0, 255, 4},
      {PixelType::i8, -128, 127, 3},
      {PixelType::u16, 0, 65535, 4},
      {PixelType::i16, -32768, 32767, 3},
      {PixelType::u32, 0, 4294967295.0, 4},
      {PixelType::i32, -2147483648.0, 2147483647, 3},
      {PixelType::u64, 0, 0x1p64, 4},
      {PixelType::i64, -0x1p63, 0x1p63, 3},
  }));
  const Image in{{4, 2, 1}, {0.5, 1.5, 2.49, -0.4, -3, -1e30, 1e30, NAN}};
  const std::vector<double> expected{0, 2, 2, 0, std::max(low, -3.0), low, high, 0};

  const PixelBuffer stored(backend().memory(), type, ChannelLayout::interleaved, in.extent, 3);
  CAPTURE(name_of(type));
  CHECK(backend().pack(upload(in).view, stored.pixels, 1) == clipped);
  const Volume back = backend().make_volume(in.extent);
  backend().unpack(stored.pixels, 1, back.view);
  const Image result = download(back.view);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    CHECK(result.values[i] == static_cast<float>(expected[i]));
  }
}

TEST_CASE("half floats keep NaN and infinity, and clamp the rest", "[backend]") {
  const Image in{{5, 1, 1}, {0.1F, 1e6, -1e6, INFINITY, NAN}};
  const PixelBuffer stored(backend().memory(), PixelType::f16, ChannelLayout::planar, in.extent, 1);
  CHECK(backend().pack(upload(in).view, stored.pixels, 0) == 2);
  const Volume back = backend().make_volume(in.extent);
  backend().unpack(stored.pixels, 0, back.view);
  const Image expected{in.extent, {0.0999755859375, 65504, -65504, INFINITY, NAN}};
  CHECK(max_abs_difference(download(back.view), expected) == 0);
}

TEST_CASE("wide integers convert without a detour through floats") {
  unsigned clipped = 0;
  CHECK(convert_value<std::uint64_t>(std::int64_t{9007199254740993}, clipped) == 9007199254740993U);
  CHECK(convert_value<double>(std::uint32_t{4294967295}, clipped) == 4294967295.0);
  CHECK(clipped == 0);
  CHECK(convert_value<std::int32_t>(std::uint32_t{4294967295}, clipped) == 2147483647);
  CHECK(convert_value<std::uint8_t>(std::int8_t{-1}, clipped) == 0);
  CHECK(clipped == 2);
}

}  // namespace gpuimg::test
