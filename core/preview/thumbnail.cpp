#include "core/preview/thumbnail.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/cpu/convert_pixels.hpp"
#include "core/preview/frequency_axes.hpp"

namespace gpuimg {
namespace {

bool shows_colour(const ImageInfo& image, Range channels) {
  return channels.size() >= 3 && image.colour != ColourModel::none;
}

}  // namespace

Thumbnail::Thumbnail(const ImageInfo& image, Range channels, Look look, Index side)
    : extent_(image.extent),
      channels_{channels.begin, channels.begin + (shows_colour(image, channels) ? 3 : 1)},
      look_(look),
      type_(image.type),
      is_photo_(look == Look::picture && shows_colour(image, channels) &&
                image.type == PixelType::u8),
      shrink_(ceil_div(std::max(extent_.x, extent_.y), side)),
      width_(ceil_div(extent_.x, shrink_)),
      height_(ceil_div(extent_.y, shrink_)),
      zoom_(side / std::max(width_, height_)),
      sums_(width_ * height_ * channels_.size()),
      counts_(sums_.size()),
      peak_places_(look == Look::spectrum ? sums_.size() : 0),
      seen_up_to_(extent_.y) {}

void Thumbnail::add(const Box& box, const Pixels& pixels) {
  if (box.frame != 0 || !box.z.holds(plane())) return;
  std::vector<double> values(box.x.size());
  for (Index y = box.y.begin; y < box.y.end; ++y) {
    if (box.x.begin > seen_up_to_[y] || box.x.end <= seen_up_to_[y]) continue;
    const Index first = std::exchange(seen_up_to_[y], box.x.end);
    for (Index c = 0; c < channels_.size(); ++c) {
      read_row(pixels, channels_.begin + c, plane() - box.z.begin, y - box.y.begin, values.data());
      for (Index x = first; x < box.x.end; ++x) {
        const double value = values[x - box.x.begin];
        if (!std::isfinite(value)) continue;
        const Index cell = (y / shrink_ * width_ + x / shrink_) * channels_.size() + c;
        if (look_ == Look::spectrum) {  // An integer one holds logarithms already.
          const double level = is_float(type_) ? std::log1p(value) : value;
          if (level >= sums_[cell]) peak_places_[cell] = {x, y, 0};
          sums_[cell] = std::max(sums_[cell], level);
          counts_[cell] = 1;
        } else {
          sums_[cell] += value;
          ++counts_[cell];
        }
      }
    }
  }
}

void Thumbnail::add_grey(const Box& box, const Pixels& pixels, Index channel) {
  if (box.frame != 0 || box.z.begin != 0) return;
  const Extent row{box.x.size()};
  std::vector<float> values(row.x);
  for (Index y = 0; y < box.y.size(); ++y) {
    unpack_pixels(pixels.crop({0, 1}, {y, y + 1}), channel, {values.data(), row});
    add(Box::whole(row).moved_by({box.x.begin, box.y.begin + y, 0}),
        Pixels::dense(reinterpret_cast<std::byte*>(values.data()), PixelType::f32,
                      ChannelLayout::planar, row, 1));
  }
}

DisplayRange Thumbnail::range() const {
  if (is_photo_) return {0, 255};
  if (look_ == Look::gains) return {0, is_float(type_) ? 1.0 : 255.0};
  std::vector<double> means;
  for (Index cell = 0; cell < std::ssize(sums_); ++cell) {
    if (counts_[cell] > 0) means.push_back(mean(cell));
  }
  if (means.empty()) return {};
  std::sort(means.begin(), means.end());
  if (look_ == Look::spectrum) {  // From the noise to the highest peak beside zero frequency.
    return {means[means.size() / 10],
            means[means.size() - 1 - std::min<std::size_t>(channels_.size(), means.size() - 1)]};
  }
  return DisplayRange::without_outliers(means);
}

// The few cells that stand far above their surroundings, as periodic noise does.
std::vector<Offset> Thumbnail::spikes(DisplayRange range) const {
  constexpr Index reach = 6, most = 8;
  const auto level = [&](Index x, Index y) {
    return sums_[(modulo(y, height_) * width_ + modulo(x, width_)) * channels_.size()];
  };
  std::vector<std::pair<double, Offset>> found;
  for (Index y = 0; y < height_; ++y) {
    for (Index x = 0; x < width_; ++x) {
      // Against the highest cell at a distance, so that a ridge along an axis does not count.
      double near = 0, far = 0;
      for (Index j = -reach; j <= reach && near <= level(x, y); ++j) {
        for (Index i = -reach; i <= reach; ++i) {
          near = std::max(near, level(x + i, y + j));
          if (std::max(std::abs(i), std::abs(j)) == reach) far = std::max(far, level(x + i, y + j));
        }
      }
      const Offset place = peak_places_[(y * width_ + x) * channels_.size()];
      const bool is_centre = place.x == extent_.x / 2 && place.y == extent_.y / 2;
      const double rise = level(x, y) - far;
      if (near <= level(x, y) && !is_centre &&
          rise > std::max(is_float(type_) ? 1.5 : 0, 0.15 * (range.white - range.black))) {
        found.emplace_back(rise, place);
      }
    }
  }
  std::ranges::stable_sort(found, std::greater{}, &std::pair<double, Offset>::first);
  std::vector<Offset> places;
  for (Index i = 0; i < std::min(std::ssize(found), most); ++i) places.push_back(found[i].second);
  return places;
}

Canvas Thumbnail::draw(DisplayRange range) const {
  Canvas canvas(width_ * zoom_, height_ * zoom_);
  for (Index y = 0; y < height_; ++y) {
    for (Index x = 0; x < width_; ++x) {
      Colour colour{};
      for (Index c = 0; c < 3; ++c) {
        const Index cell = (y * width_ + x) * channels_.size() + c % channels_.size();
        colour[c] = counts_[cell] == 0 ? Canvas::not_a_number[c] : range.level_of(mean(cell));
      }
      canvas.fill({x * zoom_, (x + 1) * zoom_}, {y * zoom_, (y + 1) * zoom_}, colour);
    }
  }
  if (look_ == Look::picture) return canvas;
  return with_frequency_axes(canvas, extent_, scale(),
                             look_ == Look::spectrum ? spikes(range) : std::vector<Offset>{});
}

}  // namespace gpuimg
