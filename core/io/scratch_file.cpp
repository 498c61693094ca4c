#include "core/io/scratch_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/io/file.hpp"

namespace gpuimg {

ScratchFile::ScratchFile(const std::filesystem::path& folder) {
  std::string name = folder / ".gpuimg-scratch-XXXXXX";
  descriptor_ = mkstemp(name.data());
  if (descriptor_ < 0) throw write_failure(errno);
  unlink(name.c_str());
}

ScratchFile::~ScratchFile() { close(descriptor_); }

void ScratchFile::write(Index offset, const std::byte* data, Index count) const {
  write_at(descriptor_, offset, data, count);
}

void ScratchFile::read(Index offset, std::byte* out, Index count) const {
  read_at(descriptor_, offset, out, count);
}

}  // namespace gpuimg
