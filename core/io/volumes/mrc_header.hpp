#pragma once

#include <array>
#include <cstdint>

#include "core/base/error.hpp"
#include "core/image/image_info.hpp"
#include "core/io/files/bytes.hpp"

namespace gpuimg {

// As in MRC2014 (Cheng et al. 2015), in the machine's byte order.
struct MrcHeader {
  std::array<std::int32_t, 3> size{};  // Columns, rows, sections.
  std::int32_t mode = 0;
  std::array<std::int32_t, 3> start{};     // Of columns, rows, sections.
  std::array<std::int32_t, 3> sampling{};  // Along the cell's X, Y, Z.
  std::array<float, 3> cell{};             // In angstrom.
  std::array<float, 3> cell_angles{90, 90, 90};
  std::array<std::int32_t, 3> axes{1, 2, 3};  // mapc, mapr, maps.
  float min = 0, max = -1, mean = -2;         // This order says "undetermined".
  std::int32_t space_group = 0;
  std::int32_t extended_bytes = 0;
  std::array<std::int32_t, 3> unused_1{};
  std::int32_t version = 20141;
  std::array<std::int32_t, 10> unused_2{};
  std::int32_t imod_stamp = 0, imod_flags = 0;
  std::array<std::int32_t, 9> unused_3{};
  std::array<float, 3> origin{};
  std::array<char, 4> signature{'M', 'A', 'P', ' '};
  std::array<char, 4> machine_stamp{0x44, 0x44, 0, 0};
  float rms = -1;  // Negative if undetermined.
  std::int32_t label_count = 0;
  std::array<std::array<char, 80>, 10> labels{};
};

inline constexpr Index mrc_header_bytes = 1024;
static_assert(sizeof(MrcHeader) == mrc_header_bytes);

struct MrcContent {
  ImageInfo info;
  Index data_offset = 0;
  bool big_endian = false;
};

MrcContent read_mrc_header(ByteSource& source);
// With the statistics undetermined.
MrcHeader make_mrc_header(const ImageInfo& info, const Warn& warn);
void write_mrc_header(ByteSink& sink, MrcHeader header);

}  // namespace gpuimg
