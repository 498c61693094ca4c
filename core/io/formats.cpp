#include "core/base/text.hpp"
#include "core/io/format.hpp"
#include "core/io/jpeg/jpeg.hpp"
#include "core/io/nifti/nifti.hpp"
#include "core/io/numpy/npy.hpp"
#include "core/io/pictures.hpp"
#include "core/io/pnm.hpp"
#include "core/io/tiff/tiff.hpp"
#include "core/io/volumes/metaimage.hpp"
#include "core/io/volumes/mgh.hpp"
#include "core/io/volumes/mrc.hpp"
#include "core/io/volumes/nrrd.hpp"
#include "core/io/volumes/vol.hpp"
#include "core/io/zarr/zarr.hpp"

namespace gpuimg {
namespace {

std::vector<Format> make_table() {
  using enum PixelType;
  const std::vector all_types{u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64};
  const Index any = max_axis_voxels;
  const std::vector no_half{u8, i8, u16, i16, u32, i32, u64, i64, f32, f64};
  const Keeps geometry{
      .spacing = true, .origin = true, .directions = true, .world = true, .frame_time = true};
  Keeps named = geometry;
  named.channel_names = true;
  const Keeps tiff{.spacing = true,
                   .origin = true,
                   .frame_time = true,
                   .colour_profile = true,
                   .orientation = true,
                   .min_is_white = true,
                   .channel_names = true,
                   .value_calibration = true};
  const Keeps exif{.colour_profile = true, .orientation = true};
  // clang-format off
  return {
    // name, extensions, open, create, {types, channels, planes, frames, sides}, keeps, related files
    {"raw", {".vol", ".raw"}, open_vol, create_vol, {all_types, {}, any, any}, named,
     vol_also_written, vol_partners},
    {"NumPy", {".npy"}, open_npy, create_npy, {all_types, {}, any, any}},
    {"TIFF", {".tif", ".tiff", ".btf", ".tf8", ".ome.tif", ".ome.tiff", ".ome.btf"}, open_tiff,
     create_tiff, {all_types, {}, max_pages, max_pages},
     tiff, nullptr, tiff_partners},
    {"NIfTI", {".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz"}, open_nifti, create_nifti,
     {no_half, {}, any, any}, geometry, nifti_also_written, nifti_partners},
    {"MGH", {".mgz", ".mgh", ".mgh.gz"}, open_mgh, create_mgh, {{u8, u16, i16, i32, f32}, {1}, any, any},
     geometry},
    {"NRRD", {".nrrd", ".nhdr"}, open_nrrd, create_nrrd, {no_half, {}, any, any}, named,
     nrrd_also_written, nrrd_partners},
    {"MetaImage", {".mha", ".mhd"}, open_metaimage, create_metaimage, {no_half, {}, any, any},
     named, metaimage_also_written, metaimage_partners},
    {"MRC", {".mrc", ".map", ".mrcs", ".rec", ".st", ".ccp4", ".mrc.gz", ".map.gz"}, open_mrc,
     create_mrc, {{i8, u16, i16, f16, f32}, {1}, any, any},
     {.spacing = true, .origin = true, .directions = true}},
    {"OME-Zarr", {".zarr", ".ome.zarr"}, open_zarr, create_zarr, {all_types, {}, any, any}, named},
    {"PGM", {".pgm"}, open_pnm, create_pnm, {{u8, u16}, {1}}},
    {"PPM", {".ppm"}, open_pnm, create_pnm, {{u8, u16}, {3}}},
    {"PNM", {".pnm"}, open_pnm, create_pnm, {{u8, u16}, {1, 3}}},
    {"PFM", {".pfm"}, open_pnm, create_pnm, {{f32}, {1, 3}}},
    {"PBM", {".pbm"}, open_pnm},
    {"PNG", {".png"}, open_picture, create_picture, {{u8, u16}, {1, 2, 3, 4}, 1, 1, 1'000'000},
     exif},
    {"JPEG", {".jpg", ".jpeg", ".jpe", ".jfif"}, open_jpeg, create_jpeg,
     {{u8}, {1, 3}, 1, 1, 65'500}, exif},
    {"OpenEXR", {".exr"}, open_picture, create_picture, {{u32, f16, f32}}},
    {"BMP", {".bmp"}, open_picture, create_picture, {{u8}, {1, 3, 4}, 1, 1, 32'767}},
    {"Targa", {".tga"}, open_picture, create_picture, {{u8}, {1, 2, 3, 4}, 1, 1, 65'535}},
    // No alpha: OpenImageIO 2 divides WebP's colours by it, whatever it is told.
    {"WebP", {".webp"}, open_picture, create_picture, {{u8}, {3}, 1, 1, 16'383}},
    // OpenJPEG halves a picture five times. OpenImageIO misses its refusal, and leaves a stub.
    {"JPEG 2000", {".jp2", ".j2k"}, open_picture, create_picture,
     {{u8, u16}, {1, 3, 4}, 1, 1, any, 32}},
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

// Scanners often give these files no extension, or a number for one.
bool has_dicom_signature(const std::filesystem::path& path) {
  try {
    return InputFile(path).read_text(128, 4) == "DICM";
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::optional<UnreadFormat> unread_format(const std::filesystem::path& path) {
  constexpr std::string_view bio_formats =
      "convert it to .ome.tif with bfconvert, or with bioformats2raw and raw2ometiff";
  static constexpr UnreadFormat formats[]{
      {"DICOM", ".dcm .dicom .ima", "convert the folder to NIfTI with dcm2niix"},
      {"Zeiss CZI", ".czi", bio_formats},
      {"Zeiss LSM", ".lsm", bio_formats},
      {"Nikon ND2", ".nd2", bio_formats},
      {"Leica LIF", ".lif", bio_formats},
      {"Olympus", ".oib .oif .oir .vsi", bio_formats},
      {"Imaris", ".ims", bio_formats},
      {"Zipped OME-Zarr", ".ozx", "unzip it into a folder whose name ends in .zarr"},
      {"camera raw", ".arw .cr2 .cr3 .dng .nef .nrw .orf .pef .raf .rw2 .srw",
       "develop it to TIFF with darktable-cli or LibRaw's dcraw_emu -T"}};
  const std::string extension = to_lower(path.extension().string());
  for (const UnreadFormat& format : formats) {
    if (std::ranges::count(split(format.extensions, " "), extension) > 0) return format;
  }
  return has_dicom_signature(path) ? std::optional(formats[0]) : std::nullopt;
}

const std::vector<Format>& all_formats() {
  static const std::vector<Format> table = make_table();
  return table;
}

}  // namespace gpuimg
