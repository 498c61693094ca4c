#include "core/flow/scratch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <span>

namespace gpuimg {
namespace {

class InMemory final : public Scratch {
 public:
  InMemory(MemoryPool& host, Index bytes, Index& used)
      : memory_(host.allocate(bytes)), bytes_(bytes), used_(used) {
    used_ += bytes_;
  }
  InMemory(const InMemory&) = delete;
  InMemory& operator=(const InMemory&) = delete;
  ~InMemory() override { used_ -= bytes_; }

  void write(Index offset, const std::byte* data, Index count) override {
    std::copy_n(data, count, memory_.get() + offset);
  }
  void read(Index offset, std::byte* out, Index count) override {
    std::copy_n(memory_.get() + offset, count, out);
  }
  void write_runs(std::span<const ByteRun> runs) override {
    in_pieces(runs, [&](const ByteRun& run) { write(run.offset, run.data, run.count); });
  }
  void read_runs(std::span<const ByteRun> runs) override {
    in_pieces(runs, [&](const ByteRun& run) { read(run.offset, run.data, run.count); });
  }

 private:
  Buffer memory_;
  Index bytes_;
  Index& used_;
};

}  // namespace

std::optional<Error> ScratchSpace::lack_of_disk(Index bytes) const {
  if (bytes == 0) return std::nullopt;
  std::error_code error;
  std::filesystem::path folder = std::filesystem::absolute(folder_ / ".", error).lexically_normal();
  while (folder.has_relative_path() && !exists(folder, error)) folder = folder.parent_path();
  const std::uintmax_t free = space(folder, error).available;
  if (error || std::cmp_less_equal(bytes, free)) return std::nullopt;
  return Error(fmt::format(
      "it needs {} of scratch, but {} has {} free; give --scratch a folder on a larger "
      "disk, or raise --memory",
      size_text(bytes), canonical(folder, error).string(), size_text(static_cast<Index>(free))));
}

std::unique_ptr<Scratch> ScratchSpace::make(Index bytes) {
  if (used_ + bytes > spare_) return std::make_unique<ScratchFile>(folder_);
  return std::make_unique<InMemory>(host_, bytes, used_);
}

ScratchImage::ScratchImage(ScratchSpace& space, const ImageInfo& image, ChannelLayout layout)
    : type_(image.type),
      layout_(RawLayout::dense(image,
                               {layout == ChannelLayout::interleaved ? Axis::channel : Axis::x})),
      bytes_(space.make(image.extent.voxels() * image.voxel_bytes())) {
  layout_.stride(Axis::frame) = 0;
}

void ScratchImage::write(const Box& box, const Pixels& pixels) {
  for_each_batch(layout_, box, pixels,
                 [&](std::span<const ByteRun> runs) { bytes_->write_runs(runs); });
}

void ScratchImage::read(const Box& box, const Pixels& out) {
  for_each_batch(layout_, box, out,
                 [&](std::span<const ByteRun> runs) { bytes_->read_runs(runs); });
}

Pixels ScratchImage::dense(const void* values, const Box& box) const {
  return Pixels::dense(static_cast<std::byte*>(const_cast<void*>(values)), type_,
                       ChannelLayout::planar, box.extent(), 1);
}

void ScratchImage::save(Backend& backend, const Box& box, const void* values) {
  if (backend.computes_in_host_memory()) return write(box, dense(values, box));
  const PixelBuffer staged(backend.host_memory(), dense(values, box));
  backend.download(values, staged.pixels.data, staged.pixels.bytes());
  write(box, staged.pixels);
}

void ScratchImage::load(Backend& backend, const Box& box, void* values) {
  if (backend.computes_in_host_memory()) return read(box, dense(values, box));
  const PixelBuffer staged(backend.host_memory(), dense(values, box));
  read(box, staged.pixels);
  backend.upload(staged.pixels.data, values, staged.pixels.bytes());
}

std::string size_text(Index bytes) {
  constexpr Index kibi = 1024;
  if (bytes < kibi * kibi) return fmt::format("{}K", ceil_div(bytes, kibi));
  const Index mebibytes = ceil_div(bytes, kibi * kibi);
  if (mebibytes < kibi) return fmt::format("{}M", mebibytes);
  return fmt::format("{:g}G", real(ceil_div(10 * mebibytes, kibi)) / 10);
}

}  // namespace gpuimg
