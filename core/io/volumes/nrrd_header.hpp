#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/io/volumes/stored_array.hpp"

namespace gpuimg {

// By PixelType. The first spelling is the one written. NRRD has no half floats, so ours are
// opaque blocks, which no other reader takes for integers.
inline constexpr std::array<std::string_view, 11> nrrd_type_spellings{
    "uint8|uint8_t|uchar|unsigned char",
    "int8|int8_t|signed char",
    "uint16|uint16_t|ushort|unsigned short|unsigned short int",
    "int16|int16_t|short|short int|signed short|signed short int",
    "uint32|uint32_t|uint|unsigned int",
    "int32|int32_t|int|signed int",
    "uint64|uint64_t|ulonglong|unsigned long long|unsigned long long int",
    "int64|int64_t|longlong|long long|long long int|signed long long|signed long long int",
    "block",
    "float",
    "double"};
inline constexpr std::string_view nrrd_half_key = "gpuimg_half_float";

StoredArray read_nrrd_header(InputFile& file);

// How the little-endian data of a header are stored.
struct NrrdStorage {
  int dimensions = 3;           // As in placement.hpp; channels do not count.
  bool channels_first = false;  // Else they follow z.
  bool gzip = false;
  std::filesystem::path data_file;  // Empty if attached.
};

std::string format_nrrd_header(const ImageInfo& info, const NrrdStorage& storage);

}  // namespace gpuimg
