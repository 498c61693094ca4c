#pragma once

#include "core/io/slab_io.hpp"
#include "core/ops/backend.hpp"

namespace gpuimg {

// A JPEG that a back end has decoded into its own memory, in place of the file's reader.
class DecodedPicture final : public Reader {
 public:
  DecodedPicture(std::unique_ptr<Reader> file, Backend& backend, PixelBuffer picture)
      : file_(std::move(file)), backend_(backend), picture_(std::move(picture)) {}

  const ImageInfo& info() const override { return file_->info(); }
  ChannelLayout layout() const override { return file_->layout(); }
  void read(const Slab& slab, const Pixels& out) override {
    backend_.download(picture_.pixels.row(0, 0, slab.y.begin), out.data, out.bytes());
  }

  // Nothing for a slab that wraps round.
  std::optional<Pixels> in_place(const Slab& slab) const {
    if (slab.z != Range{0, 1} || slab.y.begin < 0 || slab.y.end > info().extent.y) return {};
    return picture_.pixels.crop(slab.z, slab.y);
  }

 private:
  std::unique_ptr<Reader> file_;
  Backend& backend_;
  PixelBuffer picture_;
};

}  // namespace gpuimg
