#pragma once

#include <filesystem>

#include "core/image/extent.hpp"

namespace gpuimg {

// Bytes parked on disk. The file has no name, so it goes with the process however that ends.
class ScratchFile {
 public:
  explicit ScratchFile(const std::filesystem::path& folder);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  void write(Index offset, const std::byte* data, Index count) const;
  void read(Index offset, std::byte* out, Index count) const;

 private:
  std::string folder_;
  int descriptor_;
};

}  // namespace gpuimg
