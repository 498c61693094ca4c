#include "core/io/scratch_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/io/file.hpp"

namespace gpuimg {
namespace {

template <class Transfer, class Byte>
void transfer_all(Transfer transfer, int descriptor, Index offset, Byte* data, Index count) {
  for (Index done = 0; done < count;) {
    const Index moved = transfer(descriptor, data + done, count - done, offset + done);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) throw write_failure(moved < 0 ? errno : EIO);
    done += moved;
  }
}

}  // namespace

ScratchFile::ScratchFile(const std::filesystem::path& folder) {
  std::string name = folder / ".gpuimg-scratch-XXXXXX";
  descriptor_ = mkstemp(name.data());
  if (descriptor_ < 0) throw write_failure(errno);
  unlink(name.c_str());
}

ScratchFile::~ScratchFile() { close(descriptor_); }

void ScratchFile::write(Index offset, const std::byte* data, Index count) const {
  transfer_all(pwrite, descriptor_, offset, data, count);
}

void ScratchFile::read(Index offset, std::byte* out, Index count) const {
  transfer_all(pread, descriptor_, offset, out, count);
}

}  // namespace gpuimg
