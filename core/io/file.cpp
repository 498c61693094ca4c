#include "core/io/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace gpuimg {
namespace {

Error read_failure(int error_number) {
  if (error_number == ENOENT || error_number == ENOTDIR) {
    return Error{"no such file; check the name and the folder"};
  }
  return Error{fmt::format("cannot read: {}; check the file's permissions and its disk",
                           std::generic_category().message(error_number))};
}

}  // namespace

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
  for (Index done = 0; done < count;) {
    const Index got = pread(descriptor_, out + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw read_failure(errno);
    if (got == 0) throw Error("the file shrank while it was read; wait for its writer to end");
    done += got;
  }
}

OutputFile::OutputFile(const std::filesystem::path& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CLOEXEC)) {
  if (descriptor_ < 0) throw write_failure(errno);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(Index offset, const std::byte* data, Index count) {
  // Claiming a large write's blocks at once saves a quarter of its time on a disk, but costs a
  // tenth in memory. If this fails, the write says why.
  if (struct statfs system{};
      count >= 1 << 20 && fstatfs(descriptor_, &system) == 0 && system.f_type != TMPFS_MAGIC) {
    fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, offset, count);
  }
  for (Index done = 0; done < count;) {
    const Index put = pwrite(descriptor_, data + done, count - done, offset + done);
    if (put < 0 && errno == EINTR) continue;
    if (put <= 0) throw write_failure(put < 0 ? errno : ENOSPC);
    done += put;
  }
}

void OutputFile::append(std::string_view text) {
  write(appended_, reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
  appended_ += std::ssize(text);
}

void OutputFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) throw write_failure(errno);
}

}  // namespace gpuimg
