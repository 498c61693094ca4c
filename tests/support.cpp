#include "tests/support.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ostream>
#include <random>

#include "app/gpu_access.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/io/slab_io.hpp"
#include "core/pipeline/scratch.hpp"

namespace gpuimg {
std::ostream& operator<<(std::ostream& out, Extent extent) { return out << to_string(extent); }
}  // namespace gpuimg

namespace gpuimg::test {
namespace {

std::unique_ptr<Backend> opened;

}  // namespace

Image cut(const Image& whole, const Slab& slab) {
  Image part{slab.extent(whole.extent.x)};
  for (Index z = 0; z < part.extent.z; ++z) {
    for (Index y = 0; y < part.extent.y; ++y) {
      for (Index x = 0; x < part.extent.x; ++x) {
        part.at(x, y, z) = whole.at(x, modulo(slab.y.begin + y, whole.extent.y),
                                    modulo(slab.z.begin + z, whole.extent.z));
      }
    }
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

Image run(const Filter& operation, const Image& input, Extent slab) {
  Index spare = Index{1} << 30;
  const Subject subject{{.extent = input.extent}, false, [&](Index bytes) {
                          return make_scratch(bytes, spare, backend().host_memory(), ".");
                        }};
  const auto task = operation.plan(subject, backend());
  Image output{task->output_extent()};
  if (slab.z == 0) slab = output.extent;
  std::vector<Placement> places;
  for (Index z = 0; z < output.extent.z; z += slab.z) {
    for (Index y = 0; y < output.extent.y; y += slab.y) {
      const Slab out{0,
                     {z, std::min(z + slab.z, output.extent.z)},
                     {y, std::min(y + slab.y, output.extent.y)}};
      places.push_back({{0, task->input_range(2, out.z), task->input_range(1, out.y)}, out});
    }
  }
  if (task->needs_first_pass(slab)) {
    for (const Placement& place : places) task->absorb(place, upload(cut(input, place.input)).view);
    task->digest(0);
  }
  for (const Placement& place : places) {
    Image part{place.output.extent(output.extent.x)};
    std::fill(part.values.begin(), part.values.end(), 1e30);  // Shows what was never written.
    const Volume result = upload(part);
    task->run(place, upload(cut(input, place.input)).view, result.view);
    std::ranges::copy(download(result.view).values,
                      &output.at(0, place.output.y.begin, place.output.z.begin));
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
