#include "core/compare/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "core/backend/convert_value.hpp"
#include "core/base/parallel.hpp"
#include "core/image/visit_type.hpp"
#include "core/io/box_io.hpp"

namespace gpuimg {
namespace {

struct Totals {
  double min = std::numeric_limits<double>::infinity(), max = -min;
  long double sum = 0;
  Index finite = 0;

  void add(const Totals& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    sum += other.sum;
    finite += other.finite;
  }
};

template <class T>
Totals totals_of(const T* values, Index count) {
  using Value = Arithmetic<T>;
  constexpr bool small = std::is_integral_v<T> && sizeof(T) <= 4;
  std::conditional_t<small, Index, std::conditional_t<sizeof(T) == 8, long double, double>> sum = 0;
  Value low = std::numeric_limits<Value>::max(), high = std::numeric_limits<Value>::lowest();
  Index finite = 0;
  for (Index i = 0; i < count; ++i) {
    const auto value = static_cast<Value>(values[i]);
    if (!is_finite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
    sum += value;
    ++finite;
  }
  if (finite == 0) return {};
  return {static_cast<double>(low), static_cast<double>(high), static_cast<long double>(sum),
          finite};
}

}  // namespace

Statistics measure(Reader& reader, Index memory) {
  constexpr Index part_size = 1 << 16;
  const ImageInfo& image = reader.info();
  MemoryPool pool(memory);
  Totals totals;
  for_each_slab(
      image, memory, 1,
      [&](const Box& slab) {
        const PixelBuffer buffer = read_box(reader, slab, pool);
        const Index count = buffer.pixels.extent.voxels() * image.channels;
        std::vector<Totals> parts(ceil_div(count, part_size));
        parallel_ranges(std::ssize(parts), part_size, [&](Range range) {
          for (Index i = range.begin; i < range.end; ++i) {
            parts[i] = visit_type(image.type, [&]<class T>(T) {
              return totals_of(reinterpret_cast<const T*>(buffer.pixels.data) + i * part_size,
                               std::min(part_size, count - i * part_size));
            });
          }
        });
        for (const Totals& part : parts) totals.add(part);
      },
      image.chunks.extent);
  const Index non_finite = image.extent.voxels() * image.channels * image.frames - totals.finite;
  if (totals.finite == 0) return {.non_finite = non_finite};
  return {totals.min, totals.max, static_cast<double>(totals.sum / totals.finite), non_finite};
}

}  // namespace gpuimg
