#pragma once

#include <nifti2_io.h>

#include <optional>
#include <string>

#include "core/image/image_info.hpp"
#include "core/io/files/bytes.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {

// Any version's header, as NIfTI-2 in the machine's byte order.
struct NiftiHeader {
  nifti_2_header fields{};
  int version = 1;  // 0 for Analyze 7.5.
  bool swapped = false;
  std::string extensions;

  Index bytes() const { return version == 2 ? 540 : 348; }
  // Where the extensions start, after the four bytes that announce them.
  Index extensions_offset() const { return bytes() + 4; }
};

// Extensions end at the data, or in a header of its own at `size`.
NiftiHeader read_nifti_header(ByteSource& source, std::optional<Index> size);
std::string encode_nifti_header(NiftiHeader header, bool is_pair);

// The header travels with the image, so that a NIfTI output gets back all that its input had.
void carry_nifti_header(const NiftiHeader& header, ImageInfo& info);
std::optional<NiftiHeader> carried_nifti_header(const ImageInfo& info);

// Colours lie side by side, and other channels follow the frames. The offset is left at 0.
RawLayout nifti_layout(const ImageInfo& info, bool as_colours, bool swapped);

struct NiftiType {
  int code;
  PixelType type;
  ColourModel colour = ColourModel::none;
};

inline constexpr std::array<NiftiType, 12> nifti_types{{
    {NIFTI_TYPE_UINT8, PixelType::u8},
    {NIFTI_TYPE_INT8, PixelType::i8},
    {NIFTI_TYPE_UINT16, PixelType::u16},
    {NIFTI_TYPE_INT16, PixelType::i16},
    {NIFTI_TYPE_UINT32, PixelType::u32},
    {NIFTI_TYPE_INT32, PixelType::i32},
    {NIFTI_TYPE_UINT64, PixelType::u64},
    {NIFTI_TYPE_INT64, PixelType::i64},
    {NIFTI_TYPE_FLOAT32, PixelType::f32},
    {NIFTI_TYPE_FLOAT64, PixelType::f64},
    {NIFTI_TYPE_RGB24, PixelType::u8, ColourModel::rgb},
    {NIFTI_TYPE_RGBA32, PixelType::u8, ColourModel::rgba},
}};

}  // namespace gpuimg
