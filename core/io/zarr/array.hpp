#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "core/image/pixels.hpp"
#include "core/io/files/file.hpp"
#include "core/io/zarr/codecs.hpp"

namespace gpuimg {

// A number for each of x, y, z, channel and frame.
using PerAxis = std::array<Index, 5>;
inline constexpr int channel_axis = 3, frame_axis = 4;
inline constexpr PerAxis ones{1, 1, 1, 1, 1};
inline constexpr Index max_chunk_bytes = Index{1} << 30;

constexpr Index product_of(const PerAxis& sizes) {
  return sizes[0] * sizes[1] * sizes[2] * sizes[3] * sizes[4];
}
constexpr Extent extent_of(const PerAxis& sizes) { return {sizes[0], sizes[1], sizes[2]}; }

// How a Zarr array lies in its folder. Each file holds one chunk, or a shard of several and an
// index.
struct ZarrArray {
  std::filesystem::path folder;
  PixelType type = PixelType::u8;
  bool big_endian = false;
  alignas(8) std::array<std::byte,
                        8> fill{};  // For a chunk that is not there, in the machine's byte order.
  PerAxis shape = ones, chunk = ones, shard = ones;
  // Each is a list of axes, the slowest first.
  std::vector<int> axes, order_in_chunk, order_in_index;
  std::vector<ZarrCodec> codecs;
  bool has_index = false, index_comes_first = false, index_has_checksum = false,
       index_is_big_endian = false;
  std::string key_prefix;
  char separator = '/';

  Index chunk_bytes() const { return product_of(chunk) * size_of(type); }
};

// Decodes the chunks that a box touches, on all cores. Beside the box it holds as much again, or
// one chunk twice.
class ChunkReader {
 public:
  explicit ChunkReader(ZarrArray array, ByteCounter counter = {});
  ChunkReader(const ChunkReader&) = delete;
  ChunkReader& operator=(const ChunkReader&) = delete;
  ~ChunkReader();

  // `out` is planar. Channels that are not `wanted` are left as they are. Throws Error.
  void read(const Box& box, Range wanted, const Pixels& out);

 private:
  struct Lane;

  ZarrArray array_;
  ByteCounter counter_;
  std::vector<Lane> lanes_;
};

// Writes little-endian chunks of one frame and channel with x fastest, on all cores, and leaves out
// those that hold only zeros.
class ChunkWriter {
 public:
  // With a `workshop`, each file is made there and then moved to its place.
  ChunkWriter(ZarrArray array, std::filesystem::path workshop)
      : array_(std::move(array)), workshop_(std::move(workshop)) {}

  const ZarrArray& array() const { return array_; }
  // The box is made of whole files, as far as the array goes. Returns a line "BYTES LEVEL/KEY" for
  // each file that it made.
  std::string write(const Box& box, const Pixels& pixels);

 private:
  struct File;
  void write_files(std::span<File> files, const Box& box, const Pixels& pixels);
  void append(File& file, std::span<const std::byte> chunk) const;

  ZarrArray array_;
  std::filesystem::path workshop_;
  std::vector<ChunkCoder> coders_;
};

}  // namespace gpuimg
