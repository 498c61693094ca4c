#include "core/io/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "core/parallel.hpp"

namespace gpuimg {
namespace {

Error read_failure(int error_number) {
  if (error_number == ENOENT || error_number == ENOTDIR) {
    return Error{"no such file; check the name and the folder"};
  }
  return Error{fmt::format("cannot read: {}; check the file's permissions and its disk",
                           std::generic_category().message(error_number))};
}

// One core copies to or from the page cache at a fraction of the memory's speed.
constexpr Index piece_bytes = Index{2} << 20, worth_sharing = 4 * piece_bytes;

void in_pieces(Index count, const std::function<void(Range)>& copy) {
  parallel_ranges(ceil_div(count, piece_bytes), piece_bytes, [&](Range pieces) {
    copy({pieces.begin * piece_bytes, std::min(pieces.end * piece_bytes, count)});
  });
}

void read_all(int descriptor, Index offset, std::byte* out, Index count) {
  for (Index done = 0; done < count;) {
    const Index got = pread(descriptor, out + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw read_failure(errno);
    if (got == 0) throw Error("the file shrank while it was read; wait for its writer to end");
    done += got;
  }
}

// Writes to one file take turns, but its mapped pages can be filled all at once. They are claimed
// first, since a full disk would otherwise arrive as SIGBUS.
bool write_mapped(int descriptor, Index offset, const std::byte* data, Index count) {
  if (fallocate(descriptor, 0, offset, count) != 0) return false;
  const Index lead = offset % piece_bytes;
  void* mapped = mmap(nullptr, lead + count, PROT_WRITE, MAP_SHARED, descriptor, offset - lead);
  if (mapped == MAP_FAILED) return false;
  in_pieces(lead + count, [&](Range bytes) {
    for (Index start = bytes.begin; start < bytes.end; start += piece_bytes) {
      const Index first = std::max(start, lead), end = std::min(start + piece_bytes, bytes.end);
      auto* pages = static_cast<std::byte*>(mapped);
      madvise(pages + start, end - start, MADV_POPULATE_WRITE);
      std::memcpy(pages + first, data + (first - lead), end - first);
      madvise(pages + start, end - start, MADV_DONTNEED);  // Or they would count as ours.
    }
  });
  munmap(mapped, lead + count);
  return true;
}

}  // namespace

void read_at(int descriptor, Index offset, std::byte* out, Index count) {
  if (count < worth_sharing) return read_all(descriptor, offset, out, count);
  in_pieces(count, [&](Range bytes) {
    read_all(descriptor, offset + bytes.begin, out + bytes.begin, bytes.size());
  });
}

void write_at(int descriptor, Index offset, const std::byte* data, Index count) {
  if (struct statfs system{}; count >= 1 << 20 && fstatfs(descriptor, &system) == 0) {
    if (system.f_type != TMPFS_MAGIC) {
      // Claiming the blocks at once saves a quarter of the time. If this fails, the write says why.
      fallocate(descriptor, FALLOC_FL_KEEP_SIZE, offset, count);
    } else if (count >= worth_sharing && thread_count() >= 4 &&
               write_mapped(descriptor, offset, data, count)) {
      return;
    }
  }
  for (Index done = 0; done < count;) {
    const Index put = pwrite(descriptor, data + done, count - done, offset + done);
    if (put < 0 && errno == EINTR) continue;
    if (put <= 0) throw write_failure(put < 0 ? errno : ENOSPC);
    done += put;
  }
}

Error damaged_file(std::string_view cause) {
  return Error{fmt::format("{}; copy or export the file again", cause)};
}

Error write_failure(int error_number) {
  return Error{fmt::format("cannot write: {}; free some space or choose another folder",
                           std::generic_category().message(error_number))};
}

InputFile::InputFile(const std::filesystem::path& path) {
  // Asked before opening, which would wait for ever on a pipe.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw read_failure(errno);
  if (S_ISDIR(status.st_mode))
    throw Error("it is a folder; name an image file in it, or give --stack");
  if (!S_ISREG(status.st_mode)) throw Error("it is no ordinary file; save the data to one first");
  if (status.st_size == 0) throw damaged_file("the file is empty");
  size_ = status.st_size;
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) throw read_failure(errno);
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::require(Index offset, Index count) const {
  if (offset >= 0 && count >= 0 && count <= size_ - offset) return;
  throw damaged_file(fmt::format("the file is truncated: it has {} bytes, but needs {}", size_,
                                 static_cast<std::uint64_t>(offset) + count));
}

void InputFile::read(Index offset, std::byte* out, Index count) {
  require(offset, count);
  read_at(descriptor_, offset, out, count);
}

OutputFile::OutputFile(const std::filesystem::path& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CLOEXEC)) {
  if (descriptor_ < 0) throw write_failure(errno);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(Index offset, const std::byte* data, Index count) {
  write_at(descriptor_, offset, data, count);
}

void OutputFile::append(std::string_view text) {
  write(appended_, reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
  appended_ += std::ssize(text);
}

void OutputFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) throw write_failure(errno);
}

}  // namespace gpuimg
