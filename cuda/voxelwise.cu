#include "cuda/voxelwise.cuh"

#include <cuda_fp16.h>

#include "core/backend/convert_value.hpp"
#include "core/backend/resample.hpp"
#include "cuda/for_each_voxel.cuh"

namespace gpuimg::cuda {
namespace {

// One channel of Pixels, with its strides worked out on the host.
template <class T>
struct Channel {
  T* data;
  Index step, row, plane;

  Channel(const Pixels& pixels, Index channel)
      : data(reinterpret_cast<T*>(pixels.row(channel, 0, 0))),
        step(pixels.step()),
        row(pixels.extent.x * step),
        plane(pixels.plane_stride / Index{sizeof(T)}) {}
  __device__ T& at(Index x, Index y, Index z) const { return data[z * plane + y * row + x * step]; }
};

template <class T>
struct Unpack {
  Channel<T> in;
  View<float> out;
  __device__ void operator()(Index x, Index y, Index z) const {
    unsigned clipped = 0;
    out.row(y, z)[x] = convert_value<float>(in.at(x, y, z), clipped);
  }
};

template <class T>
struct UnpackLuma {
  Channel<T> red, green, blue;
  View<float> out;
  __device__ void operator()(Index x, Index y, Index z) const {
    out.row(y, z)[x] = luma_of(red.at(x, y, z), green.at(x, y, z), blue.at(x, y, z));
  }
};

template <class T>
struct Pack {
  View<const float> in;
  Channel<T> out;
  unsigned long long* total_clipped;
  __device__ void operator()(Index x, Index y, Index z) const {
    unsigned clipped = 0;
    out.at(x, y, z) = convert_value<T>(in.row(y, z)[x], clipped);
    if (clipped != 0) atomicAdd(total_clipped, 1);  // nvcc makes one add of a warp's.
  }
};

struct CombineVoxels {
  Combine how;
  View<const float> source;
  View<float> target;
  __device__ void operator()(Index x, Index y, Index z) const {
    float& value = target.row(y, z)[x];
    if (how == Combine::set_to_nan) {  // It needs no load, and a copy needs one.
      value = combine_values(how, 0, 0);
    } else {
      value = combine_values(how, how == Combine::copy ? 0 : value, source.row(y, z)[x]);
    }
  }
};

// Resample along x, for four voxels above each other, which share their weights.
struct ResampleRows {
  Resample step;

  __device__ void operator()(Index x, Index quad, Index z) const {
    const float* const weight = step.weights + x * step.taps;
    const float* rows[4];
    float base[4], sums[4] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      rows[i] = step.source({x, min(4 * quad + i, step.out.extent.y - 1), z});
      base[i] = __ldg(rows[i] + step.taps / 2);
    }
#pragma unroll 4
    for (int tap = 0; tap < step.taps; ++tap) {
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += __ldg(weight + tap) * (__ldg(rows[i] + tap) - base[i]);
    }
#pragma unroll
    for (int i = 0; i < 4 && 4 * quad + i < step.out.extent.y; ++i)
      step.out.row(4 * quad + i, z)[x] =
          is_finite(sums[i]) ? base[i] + sums[i] : step.mean_of_finite(rows[i], weight);
  }
};

// Resample along y or z, for four voxels side by side.
struct ResampleQuads {
  Resample step;

  __device__ void operator()(Index quad, Index y, Index z) const {
    const float* const values = step.source({4 * quad, y, z});
    const float* const weight = step.weights + (step.axis == 1 ? y : z) * step.taps;
    const Index stride = step.stride();
    const auto load = [&](int tap) {
      return std::bit_cast<std::array<float, 4>>(
          __ldg(reinterpret_cast<const float4*>(values + tap * stride)));
    };
    const auto base = load(step.taps / 2);
    std::array<float, 4> sums{};
#pragma unroll 4
    for (int tap = 0; tap < step.taps; ++tap) {
      const auto next = load(tap);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += __ldg(weight + tap) * (next[i] - base[i]);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const bool is_plain = is_finite(sums[i]) || 4 * quad + i >= step.out.extent.x;
      sums[i] = is_plain ? base[i] + sums[i] : step.mean_of_finite(values + i, weight);
    }
    reinterpret_cast<float4*>(step.out.row(y, z))[quad] = std::bit_cast<float4>(sums);
  }
};

}  // namespace

void resample(Device& device, const Resample& step) {
  const Extent out = step.extent();
  if (step.axis == 0)
    return for_each_voxel(device, {out.x, ceil_div(out.y, 4), out.z}, ResampleRows{step});
  for_each_voxel(device, {ceil_div(out.x, 4), out.y, out.z}, ResampleQuads{step});
}

void unpack(Device& device, const Pixels& pixels, Index channel, View<float> out) {
  visit_type_with<__half>(pixels.type, [&]<class T>(T) {
    if (channel == luma) {
      for_each_voxel(device, out.extent, UnpackLuma<T>{{pixels, 0}, {pixels, 1}, {pixels, 2}, out});
    } else {
      for_each_voxel(device, out.extent, Unpack<T>{{pixels, channel}, out});
    }
  });
}

Index pack(Device& device, View<const float> in, const Pixels& pixels, Index channel) {
  const Buffer counter = device.zeros(sizeof(Index));
  visit_type_with<__half>(pixels.type, [&]<class T>(T) {
    for_each_voxel(device, in.extent,
                   Pack<T>{in, {pixels, channel}, as<unsigned long long>(counter)});
  });
  return device.read(as<Index>(counter));
}

void combine(Device& device, Combine how, View<const float> source, View<float> target) {
  for_each_voxel(device, target.extent, CombineVoxels{how, source, target});
}

}  // namespace gpuimg::cuda
