#pragma once

#include <array>
#include <memory>
#include <vector>

#include "core/io/files/file.hpp"
#include "core/io/image_io.hpp"

namespace gpuimg {

enum class Axis { x, y, z, channel, frame };

// Where the values of an uncompressed array lie.
struct RawLayout {
  Index offset = 0;  // Of voxel (0, 0, 0), in bytes.
  bool big_endian = false;
  std::array<Index, 5> strides{};  // In bytes, by Axis. Only y may be negative.

  // An array with no gaps, the fastest axis first. Axes left out follow in the order of Axis.
  static RawLayout dense(const ImageInfo& info, std::vector<Axis> order = {});

  Index& stride(Axis axis) { return strides.at(static_cast<std::size_t>(axis)); }
  Index stride(Axis axis) const { return strides.at(static_cast<std::size_t>(axis)); }
};

// Calls `move` with the runs of bytes that make up `pixels`, which hold `box`. The fastest axis of
// `layout` must be x, or channel and then x.
void for_each_batch(const RawLayout& layout, const Box& box, const Pixels& pixels,
                    const std::function<void(std::span<const ByteRun>)>& move);

std::unique_ptr<Reader> make_raw_reader(std::shared_ptr<ByteSource> source, const ImageInfo& info,
                                        const RawLayout& layout);

// The fastest axis of `layout` must be x, or channel and then x.
std::unique_ptr<Writer> make_raw_writer(std::unique_ptr<ByteSink> sink, const ImageInfo& info,
                                        const RawLayout& layout);

// For bytes that follow all the values that a header counts. Says nothing if there are none.
void warn_of_spare_bytes(Index spare, const Warn& warn);
// For values that should end their file: throws if it is shorter, and warns if it is longer.
void require_data(const InputFile& file, Index offset, Index bytes, const Warn& warn);

// Turns values from the given byte order into the machine's, or back.
void convert_byte_order(std::byte* data, Index bytes, PixelType type, bool big_endian);

}  // namespace gpuimg
