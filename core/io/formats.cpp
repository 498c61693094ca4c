#include "core/io/format.hpp"
#include "core/io/npy.hpp"
#include "core/io/pictures.hpp"
#include "core/io/pnm.hpp"
#include "core/io/tiff/tiff.hpp"
#include "core/io/vol.hpp"

namespace gpuimg {
namespace {

std::vector<Format> make_table() {
  using enum PixelType;
  const std::vector all_types{u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64};
  const Index any = max_axis_voxels;
  // clang-format off
  return {
    // name, extensions, open, create, {types, channels, planes, frames, side}, header
    {"raw", {".vol", ".raw"}, open_vol, create_vol, {all_types, {}, any, any}, vol_header_path},
    {"NumPy", {".npy"}, open_npy, create_npy, {all_types, {}, any, any}},
    {"TIFF", {".tif", ".tiff", ".btf", ".ome.tif", ".ome.tiff"}, open_tiff, create_tiff,
     {all_types, {}, max_pages}},
    {"PGM", {".pgm"}, open_pnm, create_pnm, {{u8, u16}, {1}}},
    {"PPM", {".ppm"}, open_pnm, create_pnm, {{u8, u16}, {3}}},
    {"PNM", {".pnm"}, open_pnm, create_pnm, {{u8, u16}, {1, 3}}},
    {"PFM", {".pfm"}, open_pnm, create_pnm, {{f32}, {1, 3}}},
    {"PBM", {".pbm"}, open_pnm},
    {"PNG", {".png"}, open_picture, create_picture, {{u8, u16}, {1, 2, 3, 4}, 1, 1, 1'000'000}},
    {"JPEG", {".jpg", ".jpeg", ".jpe", ".jfif"}, open_picture, create_picture,
     {{u8}, {1, 3}, 1, 1, 65'500}},
    {"OpenEXR", {".exr"}, open_picture, create_picture, {{u32, f16, f32}}},
    {"BMP", {".bmp"}, open_picture, create_picture, {{u8}, {1, 3, 4}, 1, 1, 32'767}},
    {"Targa", {".tga"}, open_picture, create_picture, {{u8}, {1, 2, 3, 4}, 1, 1, 65'535}},
    // No alpha: OpenImageIO 2 divides WebP's colours by it, whatever it is told.
    {"WebP", {".webp"}, open_picture, create_picture, {{u8}, {3}, 1, 1, 16'383}},
    {"JPEG 2000", {".jp2", ".j2k"}, open_picture, create_picture, {{u8, u16}, {1, 3, 4}}},
    {"GIF", {".gif"}, open_picture},
    {"HEIF", {".heic", ".heif", ".avif"}, open_picture},
    {"Photoshop", {".psd", ".psb"}, open_picture},
    {"DPX", {".dpx"}, open_picture},
    {"SGI", {".sgi"}, open_picture},
    {"DDS", {".dds"}, open_picture},
    {"ICO", {".ico"}, open_picture},
  };
  // clang-format on
}

}  // namespace

const std::vector<Format>& all_formats() {
  static const std::vector<Format> table = make_table();
  return table;
}

}  // namespace gpuimg
