#include "core/io/zarr/codecs.hpp"

#include <blosc.h>
#include <fmt/core.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "core/base/error.hpp"
#include "core/io/files/isal.hpp"
#include "core/io/header_text.hpp"
#include "core/io/integer_bytes.hpp"

namespace gpuimg {
namespace {

constexpr std::array<std::string_view, 5> zarr_codec_names{"blosc", "zstd", "gzip", "zlib",
                                                           "crc32c"};

std::uint32_t crc32c_of(std::span<std::byte> bytes) {
  return ~after_isal(crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()),
                                 static_cast<int>(bytes.size()), ~0U));
}

// These give the bytes that they made, or a negative number.

Index unpack_blosc(std::span<std::byte> in, std::span<std::byte> out) {
  std::size_t size = 0;
  if (blosc_cbuffer_validate(in.data(), in.size(), &size) != 0 || size > out.size()) return -1;
  return blosc_decompress_ctx(in.data(), out.data(), size, 1);
}

Index unpack_zstd(std::span<std::byte> in, std::span<std::byte> out) {
  const std::size_t size = ZSTD_decompress(out.data(), out.size(), in.data(), in.size());
  return ZSTD_isError(size) != 0 ? -1 : static_cast<Index>(size);
}

Index unpack_deflate(std::span<std::byte> in, std::span<std::byte> out, int wrapping) {
  const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = wrapping;
  state->next_in = reinterpret_cast<std::uint8_t*>(in.data());
  state->avail_in = in.size();
  state->next_out = reinterpret_cast<std::uint8_t*>(out.data());
  state->avail_out = out.size();
  const bool is_whole = after_isal(isal_inflate(state.get())) == ISAL_DECOMP_OK &&
                        state->block_state == ISAL_BLOCK_FINISH;
  return is_whole ? Index{state->total_out} : -1;
}

template <class Word>
void shuffle_words(std::span<const std::byte> values, std::byte* __restrict out) {
  const std::size_t count = values.size() / sizeof(Word);
  const auto* const words = reinterpret_cast<const Word*>(values.data());
  for (std::size_t byte = 0; byte < sizeof(Word); ++byte, out += count) {
    for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<std::byte>(words[i] >> 8 * byte);
  }
}

// The values' lowest bytes, then their next ones, and so on.
void shuffle(std::span<const std::byte> values, Index value_bytes, std::byte* out) {
  if (value_bytes == 1) return shuffle_words<std::uint8_t>(values, out);
  if (value_bytes == 2) return shuffle_words<std::uint16_t>(values, out);
  if (value_bytes == 4) return shuffle_words<std::uint32_t>(values, out);
  shuffle_words<std::uint64_t>(values, out);
}

}  // namespace

ZarrCodec zarr_codec(const std::string& name) {
  const auto* const found =
      std::ranges::find(zarr_codec_names, name.starts_with("numcodecs.") ? name.substr(10) : name);
  if (found != zarr_codec_names.end() && name != "numcodecs.crc32c")
    return static_cast<ZarrCodec>(found - zarr_codec_names.begin());
  throw Error(
      fmt::format("the codec \"{}\" is not read; save the array again with blosc, zstd or gzip",
                  excerpt(name)));
}

std::span<std::byte> without_checksum(std::span<std::byte> bytes) {
  std::uint32_t stored = 0;
  if (bytes.size() < sizeof stored) throw Error("it is cut short");
  bytes = bytes.first(bytes.size() - sizeof stored);
  std::memcpy(&stored, bytes.data() + bytes.size(), sizeof stored);
  if (stored != crc32c_of(bytes)) throw Error("its checksum is wrong");
  return bytes;
}

std::span<std::byte> with_checksum(std::span<std::byte> bytes) {
  const std::uint32_t sum = crc32c_of(bytes);
  std::memcpy(bytes.data() + bytes.size(), &sum, sizeof sum);
  return {bytes.data(), bytes.size() + sizeof sum};
}

// No codec makes noise more than an eighth longer.
ChunkCoder::ChunkCoder(Index chunk_bytes)
    : chunk_bytes_(chunk_bytes),
      capacity_(chunk_bytes + chunk_bytes / 8 + 4096),
      in_(allocate_host(capacity_)),
      out_(allocate_host(capacity_)) {}

std::span<std::byte> ChunkCoder::room(Index bytes) {
  if (bytes > capacity_)
    throw Error(
        fmt::format("it has {} bytes, which is too many for {} of values", bytes, chunk_bytes_));
  return {in_.get(), static_cast<std::size_t>(bytes)};
}

std::span<std::byte> ChunkCoder::decode(std::span<std::byte> stored,
                                        const std::vector<ZarrCodec>& codecs) {
  for (auto codec = codecs.rbegin(); codec != codecs.rend(); ++codec) {
    if (*codec == ZarrCodec::crc32c) {
      stored = without_checksum(stored);
      continue;
    }
    const std::span out(out_.get(), capacity_);
    const Index size =
        *codec == ZarrCodec::blosc ? unpack_blosc(stored, out)
        : *codec == ZarrCodec::zstd
            ? unpack_zstd(stored, out)
            : unpack_deflate(stored, out, *codec == ZarrCodec::gzip ? ISAL_GZIP : ISAL_ZLIB);
    if (size < 0)
      throw Error(fmt::format("its {} data are cut short or corrupt",
                              zarr_codec_names.at(static_cast<int>(*codec))));
    stored = out.first(size);
    std::swap(in_, out_);
  }
  if (std::ssize(stored) != chunk_bytes_)
    throw Error(
        fmt::format("it holds {} bytes of values, and not {}", stored.size(), chunk_bytes_));
  return stored;
}

// A header, each block's start, and the blocks. c-blosc would take up to twice as long, since it
// sets zstd up anew for each block.
std::span<std::byte> ChunkCoder::encode(std::span<const std::byte> values, Index value_bytes) {
  const Index bytes = std::ssize(values), block = std::min(block_bytes(value_bytes), bytes);
  if (!zstd_) zstd_ = {ZSTD_createCCtx(), ZSTD_freeCCtx};
  if (!zstd_) throw std::bad_alloc();
  shuffled_.resize(block);
  const auto put = [&](Index at, Index number) {
    std::memcpy(out_.get() + at, to_bytes(number, 4, std::endian::little).data(), 4);
  };
  Index end = BLOSC_MIN_HEADER_LENGTH + 4 * ceil_div(bytes, block);
  for (Index first = 0; first < bytes; first += block) {
    const Index size = std::min(block, bytes - first);
    shuffle(values.subspan(first, size), value_bytes, shuffled_.data());
    std::byte* const to = out_.get() + end + 4;
    // A block that would not shrink is stored as it is, which its length tells.
    std::size_t packed =
        ZSTD_compressCCtx(zstd_.get(), to, size - 1, shuffled_.data(), size, level);
    if (ZSTD_isError(packed) != 0) std::memcpy(to, shuffled_.data(), packed = size);
    put(BLOSC_MIN_HEADER_LENGTH + 4 * (first / block), end);
    put(end, static_cast<Index>(packed));
    end += 4 + static_cast<Index>(packed);
  }
  constexpr int is_not_split = 0x10,
                flags = BLOSC_DOSHUFFLE | is_not_split | BLOSC_ZSTD_FORMAT << 5;
  put(0, BLOSC_VERSION_FORMAT | BLOSC_ZSTD_VERSION_FORMAT << 8 | flags << 16 | value_bytes << 24);
  put(4, bytes);
  put(8, block);
  put(12, end);
  return {out_.get(), static_cast<std::size_t>(end)};
}

}  // namespace gpuimg
