#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/memory.hpp"

struct ZSTD_CCtx_s;

namespace gpuimg {

enum class ZarrCodec { blosc, zstd, gzip, zlib, crc32c };

// Throws Error, with the name, for one that is not read.
ZarrCodec zarr_codec(const std::string& name);

// The bytes before their CRC-32C. Throws Error if it is wrong.
std::span<std::byte> without_checksum(std::span<std::byte> bytes);
// There must be room for four more bytes.
std::span<std::byte> with_checksum(std::span<std::byte> bytes);

// One thread's room for a chunk and its stored form.
class ChunkCoder {
 public:
  explicit ChunkCoder(Index chunk_bytes);

  // To be filled, and then decoded or encoded. A result lasts until the next call.
  std::span<std::byte> room(Index bytes);
  // `codecs` are in the order of writing. Throws Error.
  std::span<std::byte> decode(std::span<std::byte> stored, const std::vector<ZarrCodec>& codecs);
  // As shuffled blosc-zstd.
  std::span<std::byte> encode(std::span<const std::byte> values, Index value_bytes);

  static constexpr int level = 1;  // Higher ones gain little on a camera's noise.
  // Each byte of the values fills one of zstd's blocks, and so gets a Huffman code of its own.
  static constexpr Index block_bytes(Index value_bytes) { return value_bytes << 17; }

 private:
  Index chunk_bytes_, capacity_;
  HostMemory in_, out_;
  std::vector<std::byte> shuffled_;
  std::shared_ptr<ZSTD_CCtx_s> zstd_;
};

}  // namespace gpuimg
