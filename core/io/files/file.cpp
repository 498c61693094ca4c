#include "core/io/files/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <functional>
#include <system_error>
#include <utility>
#include <vector>

#include "core/base/parallel.hpp"

namespace gpuimg {
namespace {

Error read_failure(int error_number) {
  if (error_number == ENOENT || error_number == ENOTDIR) {
    return Error{"no such file; check the name and the folder"};
  }
  return Error{fmt::format("cannot read: {}; check the file's permissions and its disk",
                           std::generic_category().message(error_number))};
}

constexpr Index piece_bytes = Index{2} << 20, worth_sharing = 4 * piece_bytes;

Index total_of(std::span<const ByteRun> runs) {
  Index bytes = 0;
  for (const ByteRun& run : runs) bytes += run.count;
  return bytes;
}

void read_at(int descriptor, std::span<const ByteRun> runs) {
  in_pieces(runs, [&](const ByteRun& run) {
    for (Index done = 0; done < run.count;) {
      const Index got = pread(descriptor, run.data + done, run.count - done, run.offset + done);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) throw read_failure(errno);
      if (got == 0) throw Error("the file shrank while it was read; wait for its writer to end");
      done += got;
    }
  });
}

void write_all(int descriptor, const ByteRun& run) {
  for (Index done = 0; done < run.count;) {
    const Index put = pwrite(descriptor, run.data + done, run.count - done, run.offset + done);
    if (put < 0 && errno == EINTR) continue;
    if (put <= 0) throw write_failure(put < 0 ? errno : ENOSPC);
    done += put;
  }
}

// Writes to one file take turns, but its mapped pages can be filled all at once. They are claimed
// first, since a full disk would otherwise arrive as SIGBUS.
bool write_mapped(int descriptor, std::span<const ByteRun> runs) {
  static const Index page = sysconf(_SC_PAGESIZE);
  Index end = 0;
  for (const ByteRun& run : runs) end = std::max(end, run.offset + run.count);
  if (lseek(descriptor, 0, SEEK_END) < end && ftruncate(descriptor, end) != 0) return false;
  void* mapped = mmap(nullptr, end, PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (mapped == MAP_FAILED) return false;
  std::atomic<bool> is_whole = true;
  in_pieces(runs, [&](const ByteRun& run) {
    const Index lead = run.offset % page;
    std::byte* const pages = static_cast<std::byte*>(mapped) + run.offset - lead;
    if (madvise(pages, lead + run.count, MADV_POPULATE_WRITE) != 0) {
      is_whole = false;
      return;
    }
    std::memcpy(pages + lead, run.data, run.count);
    madvise(pages, lead + run.count, MADV_DONTNEED);  // Or they would count as ours.
  });
  munmap(mapped, end);
  return is_whole;
}

void write_at(int descriptor, std::span<const ByteRun> runs) {
  constexpr Index long_run = 1 << 20;
  const Index bytes = total_of(runs);
  struct statfs system {};
  const bool is_in_memory =
      bytes >= long_run && fstatfs(descriptor, &system) == 0 && system.f_type == TMPFS_MAGIC;
  if (is_in_memory && bytes >= std::max(worth_sharing, std::ssize(runs) * long_run / 16) &&
      thread_count() >= 4 && write_mapped(descriptor, runs)) {
    return;
  }
  for (const ByteRun& run : runs) {
    // Claiming the blocks at once saves a quarter of the time. If this fails, the write says why.
    if (!is_in_memory && run.count >= long_run)
      fallocate(descriptor, FALLOC_FL_KEEP_SIZE, run.offset, run.count);
    write_all(descriptor, run);
  }
}

template <class Work>
void in_scratch(const std::string& folder, const Work& work) {
  try {
    work();
  } catch (const Error& cause) {
    throw Error(fmt::format("its scratch file in {}: {}", folder, cause.what()));
  }
}

}  // namespace

void in_pieces(std::span<const ByteRun> runs, const std::function<void(const ByteRun&)>& copy) {
  constexpr Index cost_of_a_run = 4096;  // In bytes.
  if (total_of(runs) + cost_of_a_run * std::ssize(runs) < worth_sharing) {
    std::ranges::for_each(runs, copy);
    return;
  }
  std::vector<ByteRun> pieces;
  for (const ByteRun& run : runs) {
    for (Index done = 0; done < run.count;) {
      const Index count =
          std::min(run.count - done, piece_bytes - (run.offset + done) % piece_bytes);
      pieces.push_back({run.offset + done, run.data + done, count});
      done += count;
    }
  }
  parallel_ranges(std::ssize(pieces), total_of(runs) / std::ssize(runs), [&](Range part) {
    std::for_each(pieces.begin() + part.begin, pieces.begin() + part.end, copy);
  });
}

Error damaged_file(std::string_view cause) {
  return Error{fmt::format("{}; copy or export the file again", cause)};
}

Error write_failure(int error_number) {
  return Error{fmt::format("cannot write: {}; free some space or choose another folder",
                           std::generic_category().message(error_number))};
}

InputFile::InputFile(const std::filesystem::path& path, ByteCounter counter)
    : counter_(std::move(counter)) {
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

void InputFile::read_runs(std::span<const ByteRun> runs) {
  for (const ByteRun& run : runs) require(run.offset, run.count);
  read_at(descriptor_, runs);
  count_as_read(total_of(runs));
}

OutputFile::OutputFile(const std::filesystem::path& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CLOEXEC)) {
  if (descriptor_ < 0) throw write_failure(errno);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(Index offset, const std::byte* data, Index count) {
  write_runs({{{offset, const_cast<std::byte*>(data), count}}});
}

void OutputFile::write_runs(std::span<const ByteRun> runs) { write_at(descriptor_, runs); }

void OutputFile::append(std::string_view text) {
  write(appended_, reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
  appended_ += std::ssize(text);
}

void OutputFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) throw write_failure(errno);
}

ScratchFile::ScratchFile(const std::filesystem::path& folder)
    : folder_(folder.empty() ? "." : folder) {
  std::string name = folder / ".gpuimg-scratch-XXXXXX";
  in_scratch(folder_, [&] {
    descriptor_ = mkstemp(name.data());
    if (descriptor_ < 0) throw write_failure(errno);
  });
  unlink(name.c_str());
}

ScratchFile::~ScratchFile() { ::close(descriptor_); }

void ScratchFile::write(Index offset, const std::byte* data, Index count) {
  write_runs({{{offset, const_cast<std::byte*>(data), count}}});
}

void ScratchFile::write_runs(std::span<const ByteRun> runs) {
  in_scratch(folder_, [&] { write_at(descriptor_, runs); });
}

void ScratchFile::read_runs(std::span<const ByteRun> runs) {
  in_scratch(folder_, [&] { read_at(descriptor_, runs); });
}

}  // namespace gpuimg
