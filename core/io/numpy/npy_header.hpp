#pragma once

#include <string>
#include <vector>

#include "core/image/pixel_type.hpp"
#include "core/io/files/bytes.hpp"

// What stands before the values in NumPy's .npy, versions 1 to 3.
namespace gpuimg {

struct NpyHeader {
  PixelType type = PixelType::u8;
  std::vector<Index> shape;  // In NumPy's order. Not checked against anything.
  bool big_endian = false, fortran_order = false;
  Index data_offset = 0;
};

// Such as "<u2". The byte order of the first is not looked at. It throws Error.
PixelType numpy_type(std::string_view description);
std::string numpy_description(PixelType type);

// `size` is that of all of `source`. Throws Error.
NpyHeader read_npy_header(ByteSource& source, Index size);

// For little-endian values in C order.
std::string format_npy_header(PixelType type, const std::vector<Index>& shape);

}  // namespace gpuimg
