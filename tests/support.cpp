#include "tests/support.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ostream>
#include <random>

#include "app/gpu_access.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/flow/scratch.hpp"
#include "core/io/box_io.hpp"

namespace gpuimg {
std::ostream& operator<<(std::ostream& out, Extent extent) { return out << to_string(extent); }
}  // namespace gpuimg

namespace gpuimg::test {
namespace {

std::unique_ptr<Backend> opened;

class ImageSource final : public Source {
 public:
  explicit ImageSource(Image image) : Source({.extent = image.extent}), image_(std::move(image)) {}

  Cost cost(const Demand& demand) const override {
    return Cost{}.then(volume_bytes(demand.block), 0, 0);
  }
  void expect(const Demand& demand, std::vector<Box> /*boxes*/) override {
    promised_ = demand.block;
  }

  Volume read(const Box& box, Index /*channel*/) override {
    for (int axis = 0; axis < 3; ++axis) {
      if (box[axis].size() > promised_[axis])
        throw std::logic_error("a box is larger than was planned for");
    }
    return upload(part_of(image_, box));
  }

 private:
  Image image_;
  Extent promised_;
};

}  // namespace

Image part_of(const Image& whole, const Box& box) {
  Image part{box.extent()};
  for (Index i = 0; i < part.extent.voxels(); ++i) {
    const Offset p = voxel_at(i, part.extent);
    part.values[i] = whole.at(box.x.begin + p.x, box.y.begin + p.y, box.z.begin + p.z);
  }
  return part;
}

Backend& backend() {
  if (!opened) {
    const char* name = std::getenv("GPUIMG_TEST_BACKEND");
    const BackendOptions options{.host_bytes = Index{4} << 30};
    opened = name != nullptr && std::string_view(name) == "cuda" ? gpu_access().open(options)
                                                                 : make_cpu_backend(options);
  }
  return *opened;
}

void close_backend() { opened.reset(); }

Image random_image(Extent extent, unsigned seed, float low, float high) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(low, high);
  Image image{extent};
  for (double& value : image.values) value = uniform(random);
  return image;
}

Volume upload(const Image& image) {
  const PixelBuffer stored(backend().memory(), PixelType::f64, ChannelLayout::planar, image.extent,
                           1);
  backend().upload(image.values.data(), stored.pixels.data, stored.pixels.bytes());
  Volume volume = backend().make_volume(image.extent);
  backend().unpack(stored.pixels, 0, volume.view);
  return volume;
}

Image download(View<const float> view) {
  const PixelBuffer stored(backend().memory(), PixelType::f64, ChannelLayout::planar, view.extent,
                           1);
  backend().pack(view, stored.pixels, 0);
  Image image{view.extent};
  backend().download(stored.pixels.data, image.values.data(), stored.pixels.bytes());
  return image;
}

Chain::Chain(const Operation& operation, const Image& input, Extent block, bool spills)
    : block_(block),
      spills_(spills),
      work_(backend(), 0, ".", [](const std::string&) {}),
      input_(std::make_unique<ImageSource>(input)),
      images_(work_, *input_, false, 1),
      step_{{input_->info()},
            work_,
            operation.traits().product == Product::image ? *input_ : images_,
            input_->info()},
      stage_(operation.attach(step_)) {
  work_.scratch.set_spare_memory(Index{1} << 30);
  stage_->prepare();
}

Points Chain::points() {
  Points points;
  dynamic_cast<PointSearch&>(*stage_).run(demand_for(input_->info().extent), {0, 1}, points);
  return points;
}

Demand Chain::demand_for(Extent whole) const {
  for (int axis = 0; axis < 3; ++axis) {
    if (block_[axis] > 0) whole[axis] = std::min(whole[axis], block_[axis]);
  }
  return {.block = whole, .spills = spills_};
}

Image Chain::pull(Source& source) const {
  Image output{source.info().extent};
  const Demand demand = demand_for(output.extent);
  const std::vector<Box> boxes = cut(output.extent, demand.block);
  source.expect(demand, boxes);
  for (const Box& box : boxes) {
    upload({box.extent(),
            std::vector<double>(box.extent().voxels(),
                                1e30)});  // Left in the pool, it shows what is never written.
    const Image part = download(source.read(box, 0).view);
    for (Index i = 0; i < part.extent.voxels(); ++i) {
      const Offset p = voxel_at(i, part.extent);
      output.at(box.x.begin + p.x, box.y.begin + p.y, box.z.begin + p.z) = part.values[i];
    }
  }
  return output;
}

double max_abs_difference(const Image& a, const Image& b) {
  if (a.extent != b.extent) return INFINITY;
  double largest = 0;
  for (std::size_t i = 0; i < a.values.size(); ++i) {
    const double x = a.values[i], y = b.values[i];
    if (std::isnan(x) != std::isnan(y)) return INFINITY;
    if (x != y && !std::isnan(x)) largest = std::max(largest, std::abs(x - y));
  }
  return largest;
}

}  // namespace gpuimg::test
