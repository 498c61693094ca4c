#include "cuda/voxelwise.cuh"

#include <cuda_fp16.h>

#include "core/kernels/convert_value.hpp"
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
    value = combine_values(how, value, source.row(y, z)[x]);
  }
};

}  // namespace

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
