#include "cuda/sift.cuh"

#include <numeric>

#include "cuda/for_each_voxel.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int search_warps = 4, search_rows = 2;
constexpr int tile_width = 4 * warp_size, tile_height = search_warps * search_rows;
constexpr int layers_at_once = 3;

// Differences are never stored. A thread holds 4 × 2 sites of three of them, and drops the sites
// that a neighbour among these beats. The block then shares out the few that are left.
__global__ void __launch_bounds__(search_warps* warp_size, 6)
    search_kernel(const __grid_constant__ ScaleSpace space, int octave, int first_layer,
                  BlockGrid grid, std::span<SortKey> keys, SiftTally* tally) {
  __shared__ std::uint16_t left[tile_width * tile_height * layers_at_once];
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const View<float>& levels = space.octaves[octave].levels;
  const Offset block = grid.block();
  const int corner_x = block.x * tile_width, corner_y = ScaleSpace::border + block.y * tile_height;
  const int x = threadIdx.x % warp_size * 4, y = threadIdx.x / warp_size * search_rows;
  const int end_x = levels.extent.x - ScaleSpace::border,
            end_y = levels.extent.y - ScaleSpace::border;
  const int layers = min(space.layers + 1 - first_layer, layers_at_once);

  if (corner_x + x < end_x && corner_y + y < end_y) {
    alignas(16) float values[layers_at_once + 3][search_rows * 4];
    const float* source = levels.row(corner_y + y, first_layer - 1) + corner_x + x;
#pragma unroll
    for (int level = 0; level < layers_at_once + 3; ++level) {
#pragma unroll
      for (int row = 0; row < search_rows; ++row) {
        reinterpret_cast<float4*>(values[level])[row] = __ldg(reinterpret_cast<const float4*>(
            source + min(level, layers + 2) * levels.plane + row * levels.pitch));
      }
    }
    const auto difference = [&](int layer, int i) {
      return values[layer + 1][i] - values[layer][i];
    };
    unsigned survivors = 0;
#pragma unroll
    for (int layer = 1; layer <= layers_at_once; ++layer) {
#pragma unroll
      for (int i = 0; i < search_rows * 4; ++i) {
        const float own = difference(layer, i), sign = copysignf(1, own);
        const auto margin = [&](int at, int j) {
          return fmaf(-sign, difference(at, j), fabsf(own));
        };
        // Only the sign bits count, and three of them join in one instruction.
        const auto bits = [](float value) { return __float_as_int(value); };
        int beaten = bits(fabsf(own) - space.least_sample()) | bits(margin(layer - 1, i)) |
                     bits(margin(layer + 1, i)) | bits(margin(layer, i ^ 4));
        if (i % 4 > 0) beaten |= bits(margin(layer, i - 1)) | bits(margin(layer, (i ^ 4) - 1));
        if (i % 4 < 3) beaten |= bits(margin(layer, i + 1)) | bits(margin(layer, (i ^ 4) + 1));
        survivors = __funnelshift_l(~beaten, survivors, 1);
      }
    }
    int at = survivors != 0 ? atomicAdd(&count, __popc(survivors)) : 0;
    for (; survivors != 0; survivors &= survivors - 1) {
      const int bit = layers_at_once * search_rows * 4 - __ffs(survivors);
      left[at++] = (bit / 8 * tile_height + y + bit / 4 % 2) * tile_width + x + bit % 4;
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += search_warps * warp_size) {
    const Site site{octave, first_layer + left[i] / (tile_width * tile_height),
                    corner_x + left[i] % tile_width, corner_y + left[i] / tile_width % tile_height};
    if (site.layer > space.layers || site.x < ScaleSpace::border || site.x >= end_x ||
        site.y >= end_y)
      continue;
    const float* lower = levels.row(site.y, site.layer) + site.x;
    const auto difference = [&](Index step) {
      return __ldg(lower + step + levels.plane) - __ldg(lower + step);
    };
    const float own = difference(0), sign = copysignf(1, own);
    const float rival =
        fmaxf(fmaxf(sign * difference(-1), sign * difference(1)),
              fmaxf(sign * difference(-levels.pitch), sign * difference(levels.pitch)));
    if (rival > fabsf(own) || fabsf(own) <= space.least_sample()) continue;
    const SortKey key = keypoint_key(space, site);
    if (key == no_keypoint) continue;
    if (const unsigned at = atomicAdd(&tally->extrema, 1); at < keys.size()) keys.data()[at] = key;
  }
}

struct Warp {
  // Neighbouring samples add to the same bins, and would wait for each other.
  template <int Columns, int Rows, class Visit>
  __device__ void for_each_apart(Visit visit) const {
    constexpr int stride = 49;
    static_assert(std::gcd(stride, Columns * Rows) == 1);
    for_each<Columns * Rows, 1>([&](int n, int) {
      const int i = n * stride % (Columns * Rows);
      visit(i % Columns, i / Columns);
    });
  }
  template <int Columns, int Rows, class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll 4
    for (int done = 0; done < Columns * Rows; done += warp_size) {
      const int i = done + threadIdx.x % warp_size;
      if (i < Columns * Rows) visit(i % Columns, i / Columns);
    }
    __syncwarp();
  }
  __device__ bool is_first() const { return threadIdx.x % warp_size == 0; }
  __device__ void add(std::int32_t& sum, int value) const { atomicAdd(&sum, value); }
  __device__ float max(float value) const {
    for (int step = 1; step < warp_size; step *= 2)
      value = fmaxf(value, __shfl_xor_sync(all_lanes, value, step));
    return value;
  }
  __device__ float sum(float value) const {
    for (int step = 1; step < warp_size; step *= 2)
      value += __shfl_xor_sync(all_lanes, value, step);
    return value;
  }
};

constexpr int patch_warps = 4;

template <class Step>
__global__ void __launch_bounds__(patch_warps* warp_size, 8)
    patch_kernel(const __grid_constant__ Step step) {
  __shared__ typename Step::Work work[patch_warps];
  const Index index = Index{blockIdx.x} * patch_warps + threadIdx.x / warp_size;
  if (index < step.count) step(index, work[threadIdx.x / warp_size], Warp{});
}

template <class Step>
void for_each_patch(const Device& device, const Step& step) {
  device.launch(patch_kernel<Step>, ceil_div(step.count, patch_warps), patch_warps * warp_size, 0,
                step);
}

}  // namespace

void DeviceSift::apply(const PictureStep& step) {
  std::visit([&](const auto& chosen) { for_each_voxel(device_, chosen.extent(), chosen); }, step);
}

void DeviceSift::find_extrema(const ScaleSpace& space, int octave, std::span<SortKey> keys,
                              SiftTally* tally) {
  const Extent extent = space.octaves[octave].levels.extent;
  const BlockGrid grid({extent.x - ScaleSpace::border, extent.y - 2 * ScaleSpace::border, 1},
                       tile_width, tile_height);
  for (int layer = 1; layer <= space.layers; layer += layers_at_once) {
    device_.launch(search_kernel, grid.count, search_warps * warp_size, 0, space, octave, layer,
                   grid, keys, tally);
  }
}

void DeviceSift::orient(const Orient& step) { for_each_patch(device_, step); }

void DeviceSift::describe(const Describe& step) { for_each_patch(device_, step); }

}  // namespace gpuimg::cuda
