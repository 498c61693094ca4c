#include "core/cpu/convert_pixels.hpp"

#include <atomic>

#include "core/backend/convert_value.hpp"
#include "core/base/parallel.hpp"
#include "core/image/visit_type.hpp"

namespace gpuimg {
namespace {

using ConvertRow = unsigned (*)(const void* from, Index from_step, void* to, Index to_step,
                                Index count);

template <class From, class To>
unsigned convert_row(const void* from, Index from_step, void* to, Index to_step, Index count) {
  const auto* __restrict source = static_cast<const From*>(from);
  auto* __restrict target = static_cast<To*>(to);
  unsigned clipped = 0;
  // The compiler vectorises the first loop. Only the pairs on an operation's path are worth one.
  constexpr bool hot = std::is_same_v<From, float> || std::is_same_v<To, float> ||
                       std::is_same_v<From, To> || std::is_same_v<To, double>;
  if (hot && from_step == 1 && to_step == 1) {
    for (Index x = 0; x < count; ++x) target[x] = convert_value<To>(source[x], clipped);
  } else {
    for (Index x = 0; x < count; ++x) {
      target[x * to_step] = convert_value<To>(source[x * from_step], clipped);
    }
  }
  return clipped;
}

ConvertRow row_converter(PixelType from, PixelType to) {
  return visit_type(from, [&]<class From>(From) {
    return visit_type(to, []<class To>(To) -> ConvertRow { return convert_row<From, To>; });
  });
}

template <class ConvertOne>
Index sum_over_rows(Extent extent, ConvertOne convert) {
  std::atomic<Index> total = 0;
  parallel_ranges(extent.rows(), extent.x, [&](Range rows) {
    Index sum = 0;
    for (Index row = rows.begin; row < rows.end; ++row) {
      sum += convert(row % extent.y, row / extent.y);
    }
    total += sum;
  });
  return total;
}

template <class T>
void unpack_luma(const Pixels& pixels, View<float> out) {
  sum_over_rows(out.extent, [&](Index y, Index z) {
    const auto channel = [&](Index c) { return reinterpret_cast<const T*>(pixels.row(c, z, y)); };
    const T *red = channel(0), *green = channel(1), *blue = channel(2);
    float* grey = out.row(y, z);
    for (Index x = 0, i = 0; x < out.extent.x; ++x, i += pixels.step()) {
      grey[x] = luma_of(red[i], green[i], blue[i]);
    }
    return 0;
  });
}

}  // namespace

void unpack_pixels(const Pixels& pixels, Index channel, View<float> out) {
  if (channel == luma)
    return visit_type(pixels.type, [&]<class T>(T) { unpack_luma<T>(pixels, out); });
  const ConvertRow convert = row_converter(pixels.type, PixelType::f32);
  sum_over_rows(out.extent, [&](Index y, Index z) {
    return convert(pixels.row(channel, z, y), pixels.step(), out.row(y, z), 1, out.extent.x);
  });
}

Index pack_pixels(View<const float> in, const Pixels& pixels, Index channel) {
  const ConvertRow convert = row_converter(PixelType::f32, pixels.type);
  return sum_over_rows(in.extent, [&](Index y, Index z) {
    return convert(in.row(y, z), 1, pixels.row(channel, z, y), pixels.step(), in.extent.x);
  });
}

Index convert_channel(const Pixels& from, Index from_channel, const Pixels& to, Index to_channel) {
  const ConvertRow convert = row_converter(from.type, to.type);
  return sum_over_rows(from.extent, [&](Index y, Index z) {
    return convert(from.row(from_channel, z, y), from.step(), to.row(to_channel, z, y), to.step(),
                   from.extent.x);
  });
}

void read_row(const Pixels& pixels, Index channel, Index z, Index y, double* out) {
  row_converter(pixels.type, PixelType::f64)(pixels.row(channel, z, y), pixels.step(), out, 1,
                                             pixels.extent.x);
}

}  // namespace gpuimg
