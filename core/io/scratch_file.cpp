#include "core/io/scratch_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/io/file.hpp"

namespace gpuimg {
namespace {

Error scratch_failure(const std::string& folder, const Error& cause) {
  return Error{fmt::format("its scratch file in {}: {}", folder, cause.what())};
}

}  // namespace

ScratchFile::ScratchFile(const std::filesystem::path& folder)
    : folder_(folder.empty() ? "." : folder) {
  std::string name = folder / ".gpuimg-scratch-XXXXXX";
  descriptor_ = mkstemp(name.data());
  if (descriptor_ < 0) throw scratch_failure(folder_, write_failure(errno));
  unlink(name.c_str());
}

ScratchFile::~ScratchFile() { close(descriptor_); }

void ScratchFile::write(Index offset, const std::byte* data, Index count) const {
  try {
    write_at(descriptor_, offset, data, count);
  } catch (const Error& error) {
    throw scratch_failure(folder_, error);
  }
}

void ScratchFile::read(Index offset, std::byte* out, Index count) const {
  try {
    read_at(descriptor_, offset, out, count);
  } catch (const Error& error) {
    throw scratch_failure(folder_, error);
  }
}

}  // namespace gpuimg
