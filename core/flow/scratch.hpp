#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "core/backend/backend.hpp"
#include "core/base/error.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {

// Where what does not fit the back end waits: in spare host memory, and else on disk.
class ScratchSpace {
 public:
  ScratchSpace(MemoryPool& host, std::filesystem::path folder)
      : host_(host), folder_(std::move(folder)) {}

  void set_spare_memory(Index bytes) { spare_ = bytes; }
  std::optional<Error> lack_of_disk(Index bytes) const;
  // It must not outlive this.
  std::unique_ptr<Scratch> make(Index bytes);

 private:
  MemoryPool& host_;
  std::filesystem::path folder_;
  Index spare_ = 0, used_ = 0;
};

// One frame in scratch, which goes in and out by any boxes.
class ScratchImage {
 public:
  ScratchImage(ScratchSpace& space, const ImageInfo& image,
               ChannelLayout layout = ChannelLayout::planar);

  void write(const Box& box, const Pixels& pixels);
  void read(const Box& box, const Pixels& out);

  // The same for dense values in a back end's memory. For a GPU they pass through the host's.
  void save(Backend& backend, const Box& box, const void* values);
  void load(Backend& backend, const Box& box, void* values);

 private:
  Pixels dense(const void* values, const Box& box) const;

  PixelType type_;
  RawLayout layout_;
  std::unique_ptr<Scratch> bytes_;
};

// "12M" or "1.5G", rounded up, as --memory takes it.
std::string size_text(Index bytes);

}  // namespace gpuimg
