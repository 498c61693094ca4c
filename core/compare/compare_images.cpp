#include "core/compare/compare_images.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/backend/convert_value.hpp"
#include "core/base/error.hpp"
#include "core/compare/difference_image.hpp"
#include "core/image/visit_type.hpp"
#include "core/io/box_io.hpp"

namespace gpuimg {
namespace {

// Holds every value of every type, 64-bit integers included.
using Exact = long double;

struct Place {
  Offset voxel;
  Index channel = 0, frame = 0;
};

struct Findings {
  Index beyond_tolerance = 0;
  Exact largest = 0, a = 0, b = 0;
  double largest_finite = 0;
  Place place;
};

struct Operand {
  std::string path;
  std::unique_ptr<Reader> reader;

  Operand(const std::string& file, const ReadOptions& options, const Warn& warn)
      : path(file), reader(blaming(file, [&] {
          return open_reader(file, options,
                             [file, warn](const std::string& text) { warn(file + ": " + text); });
        })) {}
  PixelBuffer read(const Box& slab, MemoryPool& pool) const {
    return blaming(path, [&] { return read_box(*reader, slab, pool); });
  }
};

std::string describe_shape(const ImageInfo& image) {
  return to_string(image.extent) +
         (image.channels > 1 ? fmt::format(", {} channels", image.channels) : "") +
         (image.frames > 1 ? fmt::format(", {} frames", image.frames) : "");
}

template <class Number>
void read_exactly(const Pixels& pixels, Index channel, Index z, Index y, std::vector<Number>& row) {
  visit_type(pixels.type, [&]<class T>(T) {
    const auto* values = reinterpret_cast<const T*>(pixels.row(channel, z, y));
    const Index step = pixels.step();
    for (Index x = 0; x < pixels.extent.x; ++x) {
      row[x] = static_cast<Number>(static_cast<Arithmetic<T>>(values[x * step]));
    }
  });
}

// Fills `differences`, of f64, if it is given.
template <class Number>
void compare_slab(const Box& slab, const Pixels& a, const Pixels& b, Tolerance tolerance,
                  Findings& found, const Pixels* differences) {
  std::vector<Number> in_a(a.extent.x), in_b(a.extent.x);
  for (Index channel = 0; channel < a.channels; ++channel) {
    for (Index row = 0; row < a.extent.rows(); ++row) {
      const Index y = row % a.extent.y, z = row / a.extent.y;
      read_exactly(a, channel, z, y, in_a);
      read_exactly(b, channel, z, y, in_b);
      auto* out =
          differences ? reinterpret_cast<double*>(differences->row(channel, z, y)) : nullptr;
      for (Index x = 0; x < a.extent.x; ++x) {
        const Number gap = difference(in_a[x], in_b[x]);
        if (out != nullptr) out[x] = static_cast<double>(gap);
        if (gap == 0) continue;
        if (!tolerance.allows(gap, in_b[x])) ++found.beyond_tolerance;
        if (is_finite(gap)) found.largest_finite = std::max<double>(found.largest_finite, gap);
        if (gap <= found.largest) continue;
        found.largest = gap;
        found.a = in_a[x];
        found.b = in_b[x];
        found.place = {{x, slab.y.begin + y, slab.z.begin + z}, channel, slab.frame};
      }
    }
  }
}

// A store's chunks, unless the other file must go in its order.
Extent grain_for(const Reader& a, const Reader& b, const DifferenceImage* diff) {
  if (diff != nullptr && diff->grain() != Extent{}) return diff->grain();
  Extent grain = std::max(a.info().chunks, b.info().chunks, [](Chunks x, Chunks y) {
                   return x.extent.z < y.extent.z;
                 }).extent;
  if (grain.z == 1) return {};
  if (diff != nullptr || !a.is_random_access() || !b.is_random_access())
    grain.y = a.info().extent.y;
  return grain;
}

Findings compare_all(const Operand& a, const Operand& b, const CompareOptions& options,
                     DifferenceImage* diff) {
  const auto exceeds_double = [](PixelType type) { return !holds_all_of(PixelType::f64, type); };
  const bool wide = exceeds_double(a.reader->info().type) || exceeds_double(b.reader->info().type);
  MemoryPool pool(options.memory);
  Findings found;
  for_each_slab(
      a.reader->info(), options.memory, 4,
      [&](const Box& slab) {
        const PixelBuffer buffer_a = a.read(slab, pool), buffer_b = b.read(slab, pool);
        const Pixels &in_a = buffer_a.pixels, &in_b = buffer_b.pixels;
        if (diff == nullptr && in_a.type == in_b.type && in_a.step() == in_b.step() &&
            std::memcmp(in_a.data, in_b.data, in_a.bytes()) == 0) {
          return;
        }
        std::optional<PixelBuffer> gaps;
        if (diff != nullptr) {
          gaps.emplace(pool, PixelType::f64, ChannelLayout::planar, in_a.extent, in_a.channels);
        }
        (wide ? compare_slab<Exact> : compare_slab<double>)(slab, in_a, in_b, options.tolerance,
                                                            found, gaps ? &gaps->pixels : nullptr);
        if (diff != nullptr) diff->add(slab, gaps->pixels, pool);
      },
      grain_for(*a.reader, *b.reader, diff));
  return found;
}

std::string summarise(const Findings& found, const ImageInfo& image) {
  if (found.largest == 0) return "identical";
  const auto& [voxel, channel, frame] = found.place;
  const auto number = [](Exact value) {
    return value == std::floor(value) && std::abs(value) < 1e20L ? fmt::format("{:.0f}", value)
                                                                 : fmt::format("{:.9g}", value);
  };
  return fmt::format(
      "largest difference {} at x,y,z = {},{},{}{}{} ({} against {}); {} of {} values are beyond "
      "the tolerance",
      number(found.largest), voxel.x, voxel.y, voxel.z,
      image.channels > 1 ? fmt::format(", channel {}", channel) : "",
      image.frames > 1 ? fmt::format(", frame {}", frame) : "", number(found.a), number(found.b),
      found.beyond_tolerance, image.extent.voxels() * image.channels * image.frames);
}

}  // namespace

void Tolerance::validate() const {
  if (!(atol >= 0 && rtol >= 0 && std::isfinite(atol + rtol))) {
    throw UsageError("--atol and --rtol are finite and not negative; give a value such as 1e-5");
  }
}

Comparison compare_images(const std::string& a, const std::string& b, const CompareOptions& options,
                          const std::string& diff, bool diff_only_if_different, const Warn& warn) {
  const Operand first(a, options.read, warn), second(b, options.read, warn);
  const ImageInfo& image = first.reader->info();
  const std::string shape = describe_shape(image), other = describe_shape(second.reader->info());
  if (shape != other) return {false, fmt::format("the shapes differ: {} against {}", shape, other)};

  const Findings found = blaming(a, [&] { return compare_all(first, second, options, nullptr); });
  const bool agree = found.beyond_tolerance == 0;
  if (!diff.empty() && !(agree && diff_only_if_different)) {
    blaming(diff, [&] {
      DifferenceImage picture(diff, image, found.largest_finite);
      compare_all(first, second, options, &picture);
      picture.finish();
    });
  }
  return {agree, summarise(found, image)};
}

}  // namespace gpuimg
