#include "core/io/files/deflate.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <map>
#include <optional>

#include "core/base/memory.hpp"
#include "core/base/parallel.hpp"
#include "core/io/files/file.hpp"
#include "core/io/files/isal.hpp"
#include "core/io/integer_bytes.hpp"

namespace gpuimg {
namespace {

// Chunks lie at fixed places of the stream, so neither blocks nor threads change a byte.
constexpr Index chunk_bytes = Index{1} << 20;

// A zlib stream if `whole`; else bare blocks that end on a byte, for more to follow.
std::vector<std::byte> compress(std::span<const std::byte> bytes, bool whole) {
  thread_local const HostMemory tables = allocate_host(ISAL_DEF_LVL3_DEFAULT);
  // What ISA-L finds in its work memory can change which matches it takes, and so the bytes.
  std::fill_n(tables.get(), ISAL_DEF_LVL3_DEFAULT, std::byte{});
  const auto stream = std::make_unique<isal_zstream>();
  const Index room = std::ssize(bytes) + std::ssize(bytes) / 64 + 1024;
  const HostMemory out = allocate_host(room);
  isal_deflate_stateless_init(stream.get());
  // Levels 1 and 2 of ISA-L 2.30 hash the stream's own address, so their output varies between
  // runs.
  stream->level = 3;
  stream->level_buf = reinterpret_cast<std::uint8_t*>(tables.get());
  stream->level_buf_size = ISAL_DEF_LVL3_DEFAULT;
  stream->gzip_flag = whole ? IGZIP_ZLIB : IGZIP_DEFLATE;
  stream->flush = whole ? NO_FLUSH : FULL_FLUSH;
  stream->end_of_stream = whole ? 1 : 0;
  stream->next_in = reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(bytes.data()));
  stream->avail_in = bytes.size();
  stream->next_out = reinterpret_cast<std::uint8_t*>(out.get());
  stream->avail_out = room;
  if (room > Index{UINT32_MAX} || after_isal(isal_deflate_stateless(stream.get())) != COMP_OK) {
    throw Error("a block could not be compressed; write the file uncompressed");
  }
  return {out.get(), out.get() + stream->total_out};
}

class DeflatingSink final : public ByteSink {
 public:
  DeflatingSink(std::unique_ptr<ByteSink> file, Index offset, Wrapping wrapping,
                std::filesystem::path folder)
      : file_(std::move(file)),
        written_(offset),
        gzip_(wrapping == Wrapping::gzip),
        folder_(std::move(folder)),
        checksum_(gzip_ ? 0 : 1) {
    gzip_ ? append({0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3}) : append({0x78, 0x01});
  }

  void write(Index offset, const std::byte* data, Index count) override {
    if (count == 0) return;
    if (offset != taken_) return park(offset, data, count);
    take(count,
         [&](Index done, std::byte* to, Index bytes) { std::copy_n(data + done, bytes, to); });
    while (const auto next = parked_.extract(taken_)) {
      take(next.mapped(), [&](Index done, std::byte* to, Index bytes) {
        scratch_->read(next.key() + done, to, bytes);
      });
    }
  }

  void close() override {
    if (!parked_.empty()) throw std::logic_error("a compressed stream has a gap");
    compress_batch();
    append({1, 0, 0, 0xff, 0xff});  // An empty last block.
    append_word(checksum_);
    if (gzip_) append_word(static_cast<std::uint32_t>(taken_));
    file_->close();
  }

 private:
  void park(Index offset, const std::byte* data, Index count) {
    if (!scratch_) scratch_.emplace(folder_);
    scratch_->write(offset, data, count);
    const auto after = parked_.lower_bound(offset);
    if (after != parked_.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
      std::prev(after)->second += count;
    } else {
      parked_[offset] = count;
    }
  }

  template <class Fetch>
  void take(Index count, Fetch fetch) {
    for (Index done = 0; done < count;) {
      const Index bytes = std::min(count - done, batch_bytes_ - batched_);
      fetch(done, batch_.get() + batched_, bytes);
      done += bytes;
      batched_ += bytes;
      if (batched_ == batch_bytes_) compress_batch();
    }
    taken_ += count;
  }

  void compress_batch() {
    std::vector<std::vector<std::byte>> chunks(ceil_div(batched_, chunk_bytes));
    parallel_ranges(std::ssize(chunks), chunk_bytes, [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) {
        const std::byte* first = batch_.get() + i * chunk_bytes;
        chunks[i] = compress(
            {first, std::min<const std::byte*>(first + chunk_bytes, batch_.get() + batched_)},
            false);
      }
    });
    for (const auto& chunk : chunks) append(chunk.data(), std::ssize(chunk));
    const auto* bytes = reinterpret_cast<const unsigned char*>(batch_.get());
    checksum_ = after_isal(gzip_ ? crc32_gzip_refl(checksum_, bytes, batched_)
                                 : isal_adler32(checksum_, bytes, batched_));
    batched_ = 0;
  }

  void append(const std::byte* data, Index count) {
    file_->write(written_, data, count);
    written_ += count;
  }
  void append(std::initializer_list<std::uint8_t> bytes) {
    append(reinterpret_cast<const std::byte*>(bytes.begin()), std::ssize(bytes));
  }
  void append_word(std::uint32_t word) {
    const std::string bytes = to_bytes(word, 4, gzip_ ? std::endian::little : std::endian::big);
    append(reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes));
  }

  std::unique_ptr<ByteSink> file_;
  Index written_;
  bool gzip_;
  std::filesystem::path folder_;
  std::uint32_t checksum_;
  Index taken_ = 0;  // Of the stream, in order.
  Index batch_bytes_ = chunk_bytes * std::clamp(2 * thread_count(), 8, 32);
  HostMemory batch_ = allocate_host(batch_bytes_);
  Index batched_ = 0;
  std::optional<ScratchFile> scratch_;
  std::map<Index, Index> parked_;  // Lengths, by offset.
};

}  // namespace

std::unique_ptr<ByteSink> make_deflating_sink(std::unique_ptr<ByteSink> file, Index offset,
                                              Wrapping wrapping,
                                              const std::filesystem::path& folder) {
  return std::make_unique<DeflatingSink>(std::move(file), offset, wrapping, folder);
}

std::vector<std::byte> deflate_block(std::span<const std::byte> bytes) {
  return compress(bytes, true);
}

}  // namespace gpuimg
