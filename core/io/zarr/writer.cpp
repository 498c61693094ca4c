#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <limits>
#include <numeric>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/image/visit_type.hpp"
#include "core/io/zarr/ome.hpp"
#include "core/io/zarr/zarr.hpp"

namespace gpuimg {
namespace {

Extent chunk_for(Extent whole, const WriteOptions& options) {
  Extent chunk = options.chunks.value_or(whole.z > 1 ? Extent{128, 128, 32} : Extent{512, 512, 1});
  for (int axis = 0; axis < 3; ++axis) chunk[axis] = std::min(chunk[axis], whole[axis]);
  return chunk;
}

// Enough chunks to keep a terabyte to some 30,000 files. It stays flat, since slices are read a
// whole layer of shards at a time, and chunks of one plane keep their planes apart.
Extent shard_for(Extent whole, const Extent chunk) {
  Extent shard = chunk;
  if (chunk.z == 1) whole.z = 1;
  while (shard.voxels() < std::min(64 * chunk.voxels(), Index{1} << 24)) {
    const auto length = [&](int axis) {
      return shard[axis] >= whole[axis] ? std::numeric_limits<Index>::max()
                                        : shard[axis] * (axis == 2 ? 8 : 1);
    };
    constexpr std::array axes{0, 1, 2};
    const int axis = *std::ranges::min_element(axes, {}, length);
    if (shard[axis] >= whole[axis]) break;
    shard[axis] *= 2;
  }
  return shard;
}

Extent divided(Extent extent, Extent step) {
  return {ceil_div(extent.x, step.x), ceil_div(extent.y, step.y), ceil_div(extent.z, step.z)};
}

// The image's voxels in one of each level's. An axis is left whose voxels are already twice as long
// as the others'.
std::vector<Extent> pyramid_steps(const ImageInfo& image, int levels) {
  constexpr Index longest_coarsest_side = 256;
  const auto& spacing = image.geometry.spacing;
  bool has_spacing = true;
  for (int axis = 0; axis < 3; ++axis) has_spacing &= spacing[axis] || image.extent[axis] == 1;
  for (std::vector<Extent> steps(1);;) {
    const Extent step = steps.back(), extent = divided(image.extent, step);
    const Index longest = std::max({extent.x, extent.y, extent.z});
    if (longest == 1 ||
        (levels > 0 ? std::ssize(steps) == levels : longest <= longest_coarsest_side))
      return steps;
    const auto length = [&](int axis) {
      return extent[axis] == 1 ? 0
                               : real(step[axis]) * (has_spacing ? spacing[axis].value_or(1) : 1);
    };
    Extent& next = steps.emplace_back(step);
    for (int axis = 0; axis < 3; ++axis) {
      const double others = std::max(length((axis + 1) % 3), length((axis + 2) % 3));
      if (extent[axis] > 1 && (others == 0 || length(axis) < 1.99999 * others)) next[axis] *= 2;
    }
  }
}

// `step` is 1 or 2 along each axis. Where a voxel lacks a partner, it counts twice.
void take_means(const Pixels& in, Extent step, const Pixels& out, Offset corner = {}) {
  const Extent extent = divided(in.extent, step);
  visit_type(in.type, [&]<class T>(T) {
    using Sum = std::conditional_t<!std::is_integral_v<T>, double,
                                   std::conditional_t<sizeof(T) <= 2, int, __int128>>;
    parallel_ranges(extent.rows() * in.channels, 8 * extent.x, [&](Range rows) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        const auto [y, z, channel] = voxel_at(i, {extent.y, extent.z, in.channels});
        const auto row = [&, y = y, z = z, channel = channel](Index dy, Index dz) {
          return reinterpret_cast<const T*>(
              in.row(channel, std::min(z * step.z + dz * (step.z - 1), in.extent.z - 1),
                     std::min(y * step.y + dy * (step.y - 1), in.extent.y - 1)));
        };
        const T *a = row(0, 0), *b = row(1, 0), *c = row(0, 1), *d = row(1, 1);
        auto* const __restrict to =
            reinterpret_cast<T*>(out.at(channel, {corner.x, corner.y + y, corner.z + z}));
        const auto mean = [=](Index left, Index right) {
          const Sum sum = Sum{a[left]} + b[left] + c[left] + d[left] + a[right] + b[right] +
                          c[right] + d[right];
          if constexpr (std::is_integral_v<T>) {
            return static_cast<T>((sum + 4) >> 3);
          } else {
            return static_cast<T>(sum / 8);
          }
        };
        const Index pairs = step.x == 2 ? in.extent.x / 2 : 0;
        for (Index x = 0; x < pairs; ++x) to[x] = mean(2 * x, 2 * x + 1);
        for (Index x = pairs; x < extent.x; ++x) to[x] = mean(x * step.x, x * step.x);
      }
    });
  });
}

// Each piece of the image has files of its own in the finest levels, so pieces can be written in
// any order, and by any process. The other levels are small, and are made from those at the end.
class ZarrWriter final : public Writer {
 public:
  explicit ZarrWriter(const WriteRequest& request)
      : info_(request.info),
        version_(request.options.zarr_format),
        steps_(pyramid_steps(info_, request.options.levels)),
        piece_(zarr_piece(info_, request.options)),
        folder_(request.files.stage_store(request.path)) {
    constexpr Index most_on_the_way = 3;
    for (const Extent& step : steps_) {
      const Extent extent = divided(info_.extent, step);
      Extent chunk = chunk_for(extent, request.options), shard = shard_for(extent, chunk);
      bool follows_pieces = on_the_way_ == std::ssize(levels_) && on_the_way_ < most_on_the_way;
      for (int axis = 0; axis < 3; ++axis)
        follows_pieces &= piece_[axis] >= info_.extent[axis] || piece_[axis] % step[axis] == 0;
      for (int axis = 0; axis < 3 && follows_pieces; ++axis) {
        const bool is_cut = piece_[axis] < info_.extent[axis];
        shard[axis] = is_cut ? piece_[axis] / step[axis] : round_up(extent[axis], chunk[axis]);
        if (is_cut)
          chunk[axis] = std::gcd(chunk_for(info_.extent, request.options)[axis], shard[axis]);
      }
      on_the_way_ += follows_pieces ? 1 : 0;
      const ZarrArray sizes{.folder = folder_ / std::to_string(levels_.size()),
                            .type = info_.type,
                            .shape = {extent.x, extent.y, extent.z, info_.channels, info_.frames},
                            .chunk = {chunk.x, chunk.y, chunk.z, 1, 1},
                            .shard = {shard.x, shard.y, shard.z, 1, 1},
                            .axes = ome_axes(info_)};
      levels_.emplace_back(for_writing(sizes, version_), request.options.workshop);
    }
  }

  ChannelLayout layout() const override { return ChannelLayout::planar; }

  void write(const Box& box, const Pixels& pixels) override {
    for (int axis = 0; axis < 3; ++axis) {
      if (box[axis].begin % piece_[axis] != 0 ||
          (box[axis].end % piece_[axis] != 0 && box[axis].end != info_.extent[axis]))
        throw OverMemoryLimit("not even one row of its shards fits in memory; raise --memory");
    }
    receipt_ += write_level(0, box, pixels);
  }

  std::string take_receipt() override { return std::exchange(receipt_, ""); }

  // The metadata come last, so that nothing takes the store for whole before it is.
  void finish() override {
    for (Index level = on_the_way_; level < std::ssize(levels_); ++level) make_level(level);
    const Json attributes = ome_attributes(info_, steps_, windows(), version_);
    for (const ChunkWriter& level : levels_) write_array_node(level.array(), version_);
    write_group_node(folder_, attributes, version_);
  }

 private:
  PixelBuffer blank(Extent extent) {
    return {memory_, info_.type, layout(), extent, info_.channels};
  }
  Extent step_to(Index level) const { return divided(steps_[level], steps_[level - 1]); }

  // Returns the receipt. Coarser levels have few chunks, so they go side by side with this one.
  std::string write_level(Index level, const Box& box, const Pixels& pixels) {
    const auto write_coarser = [&] {
      const Extent step = step_to(level + 1);
      const PixelBuffer means = blank(divided(box.extent(), step));
      take_means(pixels, step, means.pixels);
      const Offset corner{box.x.begin / step.x, box.y.begin / step.y, box.z.begin / step.z};
      return write_level(level + 1, Box::whole(means.pixels.extent, box.frame).moved_by(corner),
                         means.pixels);
    };
    if (level + 1 == on_the_way_) return levels_[level].write(box, pixels);
    // A task keeps its error, which would else cut the other one's loops short without a word.
    std::array tasks{
        std::packaged_task<std::string()>([&] { return levels_[level].write(box, pixels); }),
        std::packaged_task<std::string()>(write_coarser)};
    parallel_ranges(2, pixels.bytes(), [&](Range parts) {
      for (Index i = parts.begin; i < parts.end; ++i) tasks[i]();
    });
    return tasks[0].get_future().get() + tasks[1].get_future().get();
  }

  void make_level(Index level) {
    const ZarrArray &finer = levels_[level - 1].array(), &array = levels_[level].array();
    const Extent step = step_to(level),
                 shard = shard_for(extent_of(array.shape), extent_of(array.chunk));
    ChunkReader reader(finer);
    for (Index frame = 0; frame < info_.frames; ++frame) {
      for (const Box& box : cut(extent_of(array.shape), shard, frame)) {
        const PixelBuffer means = blank(box.extent());
        // In parts, so that what is read is no larger than what is made.
        for (const Box& part : cut(box.extent(), divided(shard, step), frame)) {
          Box source = part.moved_by(box.corner());
          for (int axis = 0; axis < 3; ++axis)
            source[axis] = {source[axis].begin * step[axis],
                            std::min(source[axis].end * step[axis], finer.shape[axis])};
          const PixelBuffer values = blank(source.extent());
          reader.read(source, {0, info_.channels}, values.pixels);
          take_means(values.pixels, step, means.pixels, part.corner());
        }
        levels_[level].write(box, means.pixels);
      }
    }
  }

  // The range of each channel's values in the middle of the coarsest level.
  std::vector<std::array<double, 2>> windows() {
    const Extent extent = extent_of(levels_.back().array().shape);
    const Box middle = with_halo(
        Box::whole({}).moved_by({extent.x / 2, extent.y / 2, extent.z / 2}), {128, 128, 8}, extent);
    const PixelBuffer sample = blank(middle.extent());
    ChunkReader(levels_.back().array()).read(middle, {0, info_.channels}, sample.pixels);
    std::vector<std::array<double, 2>> ranges;
    for (Index channel = 0; channel < info_.channels; ++channel) {
      double low = std::numeric_limits<double>::max(), high = -low;
      visit_type(info_.type, [&]<class T>(T) {
        for (const T stored :
             std::span(reinterpret_cast<const T*>(sample.pixels.row(channel, 0, 0)),
                       middle.extent().voxels())) {
          const auto value = static_cast<double>(stored);
          if (!std::isfinite(value)) continue;
          low = std::min(low, value);
          high = std::max(high, value);
        }
      });
      ranges.push_back(low < high ? std::array{low, high} : std::array{0.0, std::max(high, 1.0)});
    }
    return ranges;
  }

  ImageInfo info_;
  int version_;
  std::vector<Extent> steps_;
  Extent piece_;
  std::filesystem::path folder_;
  std::vector<ChunkWriter> levels_;
  std::string receipt_;
  Index on_the_way_ = 0;  // The levels that write() makes.
  MemoryPool memory_{std::numeric_limits<Index>::max()};
};

}  // namespace

Extent zarr_piece(const ImageInfo& image, const WriteOptions& options) {
  return shard_for(image.extent, chunk_for(image.extent, options));
}

std::unique_ptr<Writer> create_zarr(const WriteRequest& request) {
  return std::make_unique<ZarrWriter>(request);
}

}  // namespace gpuimg
