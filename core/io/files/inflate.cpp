#include <fmt/core.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/io/files/deflate.hpp"
#include "core/io/files/isal.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace {

constexpr Index best_ratio =
    1032;  // No deflate stream holds more bytes than this for each of its own.

Error damaged_stream(int status) {
  return damaged_file(status == ISAL_INCORRECT_CHECKSUM ? "the compressed data fail their checksum"
                                                        : "the compressed data are damaged");
}

std::uint8_t* for_isal(const std::byte* bytes) {
  return reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(bytes));
}

// A place in the stream. ISA-L's state is plain data, so a copy of it is a bookmark.
struct Cursor {
  inflate_state state;
  Index consumed = 0;  // Of the file.
  Index produced = 0;
};

class InflatingSource final : public ByteSource {
 public:
  InflatingSource(std::shared_ptr<InputFile> file, Index offset, Index size, Warn warn)
      : file_(std::move(file)), start_(offset), size_(size), warn_(std::move(warn)) {
    file_->require(offset, 2);
    if (size / best_ratio > file_->size() - offset) {
      throw damaged_file(
          fmt::format("the file is too short for the {} bytes that it claims", size));
    }
    wrapping_ = file_->read_text(offset, 2) == "\x1f\x8b" ? ISAL_GZIP : ISAL_ZLIB;
    rewind();
  }

  void read(Index offset, std::byte* out, Index count) override {
    if (offset != cursor_->produced) seek(offset);
    for (Index done = 0; done < count;) {
      const Index step = std::min(count - done, bookmark_step - cursor_->produced % bookmark_step);
      require(out + done, step);
      done += step;
      if (cursor_->produced % bookmark_step == 0) bookmark();
    }
    if (size_ > 0 && offset + count == size_ && !checked_) {
      warn_of_spare_bytes(inflate_to_end() - size_, warn_);
      checked_ = true;
    }
  }

  bool is_random_access() const override { return false; }

  // Returns the stream's length.
  Index inflate_to_end() {
    for (;;) {
      while (cursor_->state.block_state != ISAL_BLOCK_FINISH) {
        inflate(skipped_.data(), std::ssize(skipped_));
      }
      if (!member_follows()) return cursor_->produced;
      start_next_member();
    }
  }

 private:
  // Channels lie far apart, so reads go back and forth.
  static constexpr Index bookmark_step = Index{4} << 20;
  static constexpr std::size_t most_bookmarks = 128;  // 11 MiB.

  struct Bookmark {
    Cursor cursor;
    Index last_used;
  };

  void rewind() {
    isal_inflate_init(&cursor_->state);
    cursor_->state.crc_flag = wrapping_;
    cursor_->consumed = start_;
    cursor_->produced = 0;
  }

  void bookmark() {
    if (bookmarks_.size() == most_bookmarks) {
      bookmarks_.erase(std::ranges::min_element(
          bookmarks_, {}, [](const auto& entry) { return entry.second.last_used; }));
    }
    Bookmark& mark = bookmarks_[cursor_->produced] = {*cursor_, ++clock_};
    mark.cursor.consumed -= std::exchange(mark.cursor.state.avail_in, 0);
  }

  void seek(Index offset) {
    const auto skip = [&] {
      while (cursor_->produced < offset)
        require(skipped_.data(), std::min(offset - cursor_->produced, std::ssize(skipped_)));
    };
    // As from one row of a crop to the next, where a bookmark would cost more than the row.
    if (offset > cursor_->produced && offset - cursor_->produced < std::ssize(skipped_))
      return skip();
    bookmark();
    auto nearest = bookmarks_.upper_bound(offset);
    if (nearest == bookmarks_.begin()) {
      rewind();
    } else {
      (--nearest)->second.last_used = ++clock_;
      *cursor_ = nearest->second.cursor;
    }
    skip();
    bookmark();
  }

  void require(std::byte* out, Index count) {
    for (Index done = 0; done < count;) {
      if (cursor_->state.block_state == ISAL_BLOCK_FINISH) start_next_member();
      done += inflate(out + done, count - done);
    }
  }

  // gzip files may be joined end to end, as bgzip and parallel writers do.
  void start_next_member() {
    inflate_state& state = cursor_->state;
    cursor_->consumed -= state.avail_in;
    if (wrapping_ != ISAL_GZIP || cursor_->consumed >= file_->size()) {
      throw damaged_file(fmt::format("the compressed data end after {} bytes, which is too soon",
                                     cursor_->produced));
    }
    isal_inflate_init(&state);
    state.crc_flag = wrapping_;
  }

  Index inflate(std::byte* out, Index count) {
    inflate_state& state = cursor_->state;
    if (state.avail_in == 0) {
      const Index bytes = std::min(file_->size() - cursor_->consumed, std::ssize(input_));
      file_->read(cursor_->consumed, input_.data(), bytes);
      cursor_->consumed += bytes;
      state.next_in = for_isal(input_.data());
      state.avail_in = bytes;
    }
    const bool starved = state.avail_in == 0;
    state.next_out = for_isal(out);
    state.avail_out = count;
    if (const int status = after_isal(isal_inflate(&state)); status != ISAL_DECOMP_OK) {
      throw damaged_stream(status);
    }
    const Index made = count - state.avail_out;
    if (made == 0 && starved && state.block_state != ISAL_BLOCK_FINISH) {
      throw damaged_file("the file is truncated in the middle of its compressed data");
    }
    cursor_->produced += made;
    return made;
  }

  bool member_follows() const {
    const Index end = cursor_->consumed - cursor_->state.avail_in;
    return wrapping_ == ISAL_GZIP && end + 2 < file_->size() &&
           file_->read_text(end, 3) == "\x1f\x8b\x08";
  }

  std::shared_ptr<InputFile> file_;
  Index start_, size_;
  Warn warn_;
  std::uint32_t wrapping_ = ISAL_GZIP;
  std::unique_ptr<Cursor> cursor_ = std::make_unique<Cursor>();
  std::vector<std::byte> input_ = std::vector<std::byte>(128 << 10), skipped_ = input_;
  std::map<Index, Bookmark> bookmarks_;
  Index clock_ = 0;
  bool checked_ = false;
};

}  // namespace

std::shared_ptr<ByteSource> make_inflating_source(std::shared_ptr<InputFile> file, Index offset,
                                                  Index size, Warn warn) {
  return std::make_shared<InflatingSource>(std::move(file), offset, size, std::move(warn));
}

Index inflated_size(std::shared_ptr<InputFile> file, Index offset) {
  return InflatingSource(std::move(file), offset, 0, {}).inflate_to_end();
}

}  // namespace gpuimg
