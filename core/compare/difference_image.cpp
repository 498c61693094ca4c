#include "core/compare/difference_image.hpp"

#include <algorithm>
#include <cmath>

#include "core/cpu/convert_pixels.hpp"
#include "core/io/box_io.hpp"

namespace gpuimg {

DifferenceImage::DifferenceImage(const std::filesystem::path& path, ImageInfo image, double largest)
    : image_(std::move(image)), largest_(largest) {
  image_.type = nearest_writable_type(path, PixelType::f32);
  image_.metadata.clear();
  if (!is_float(image_.type)) {
    image_ = {.extent = {image_.extent.x, image_.extent.y, 1}, .type = PixelType::u8};
    projection_.resize(image_.extent.voxels());
  }
  grain_ = write_grain(path, image_, {});
  writer_ = create_writer(path, image_, {}, files_, [](const std::string&) {});
}

void DifferenceImage::add(const Box& slab, const Pixels& differences, MemoryPool& pool) {
  const Extent extent = differences.extent;
  if (projection_.empty()) {
    const PixelBuffer out(pool, image_.type, writer_->layout(), extent, image_.channels);
    for (Index c = 0; c < image_.channels; ++c) convert_channel(differences, c, out.pixels, c);
    writer_->write(slab, out.pixels);
    return;
  }
  const auto* gaps = reinterpret_cast<const double*>(differences.data);
  const Index plane = extent.x * extent.y;
  for (Index i = 0; i < extent.voxels() * differences.channels; ++i) {
    if (gaps[i] == 0) continue;
    // Rounded up, so that no difference is black.
    const double grey = gaps[i] >= largest_ ? 255 : std::ceil(255 * gaps[i] / largest_);
    std::uint8_t& pixel = projection_[slab.y.begin * extent.x + i % plane];
    pixel = std::max(pixel, static_cast<std::uint8_t>(grey));
  }
}

void DifferenceImage::finish() {
  if (!projection_.empty()) {
    writer_->write(Box::whole(image_.extent),
                   Pixels::dense(reinterpret_cast<std::byte*>(projection_.data()), PixelType::u8,
                                 writer_->layout(), image_.extent, 1));
  }
  writer_->finish();
  files_.commit();
}

}  // namespace gpuimg
