#include "core/job/measure.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <string>

#include <type_traits>

#include "core/base/parallel.hpp"
#include "core/base/statistics.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/flow/file_source.hpp"
#include "core/image/visit_type.hpp"

namespace gpuimg {
namespace {

// A stretch along x, counted from a point's voxel.
struct Stretch {
  Range x;
  Index y = 0, z = 0;
};

// The voxels from `inner` to `outer` radii, as far as `reach` goes.
std::vector<Stretch> shell_of(Vector3 radius, double inner, double outer, Offset reach) {
  std::vector<Stretch> stretches;
  const auto square = [&](int axis, Index at) {
    return at == 0 ? 0 : std::pow(real(at) / radius[axis], 2);
  };
  for (Index z = -reach.z; z <= reach.z; ++z) {
    for (Index y = -reach.y; y <= reach.y; ++y) {
      const double rest = square(1, y) + square(2, z);
      const auto within = [&](double squared) {  // How many from x = 0 on.
        return squared < rest
                   ? 0
                   : std::min(static_cast<Index>(radius[0] * std::sqrt(squared - rest)), reach.x) +
                         1;
      };
      const Index begin = within(inner * inner - 1e-9), end = within(outer * outer + 1e-9);
      if (begin == end) continue;
      if (begin > 0) stretches.push_back({{1 - end, 1 - begin}, y, z});
      stretches.push_back({{begin > 0 ? begin : 1 - end, end}, y, z});
    }
  }
  return stretches;
}

// Those that are in the pixels, and are not NaN. They lie in `room`, which only grows.
template <class T>
std::span<const T> gather(const Pixels& pixels, Index channel, Offset centre,
                          const std::vector<Stretch>& stretches, std::vector<T>& room) {
  // Each stretch is a cache miss. It is fetched ahead, and copies of one length have no branch to
  // guess.
  constexpr Index at_once = 32 / sizeof(T);
  constexpr Index ahead = 16;
  const Box all = Box::whole(pixels.extent);
  const Index step = pixels.step();
  const auto* const start = reinterpret_cast<const T*>(pixels.row(channel, 0, 0));
  const Index pitch = reinterpret_cast<const T*>(pixels.row(channel, 0, 1)) - start,
              plane = reinterpret_cast<const T*>(pixels.row(channel, 1, 0)) - start;
  Index count = 0;
  for (const Stretch& stretch : stretches) {
    if (&stretch + ahead < stretches.data() + stretches.size()) {
      const Stretch& later = (&stretch)[ahead];
      __builtin_prefetch(start + (centre.z + later.z) * plane + (centre.y + later.y) * pitch +
                             (centre.x + later.x.begin) * step,
                         0, 2);
    }
    const Index y = centre.y + stretch.y, z = centre.z + stretch.z;
    const Range x = stretch.x.moved_by(centre.x).shared_with(all.x);
    if (!all.y.holds(y) || !all.z.holds(z) || x.size() <= 0) continue;
    if (std::ssize(room) < count + x.size() + at_once)
      room.resize(2 * (count + x.size() + at_once));
    const T* const row = start + z * plane + y * pitch;
    if (step == 1 && x.size() <= at_once && x.begin + at_once <= all.x.end) {
      std::memcpy(&room[count], row + x.begin, at_once * sizeof(T));
      count += x.size();
    } else {
      for (Index i = x.begin; i < x.end; ++i) room[count++] = row[i * step];
    }
  }
  auto end = room.begin() + count;
  if constexpr (!std::is_integral_v<T>)
    end = std::remove_if(room.begin(), end, [](double value) { return std::isnan(value); });
  return {room.begin(), end};
}

template <class T>
double mean_of(std::span<const T> values) {
  double sum = 0;
  for (const T value : values) sum += static_cast<double>(value);
  return sum / real(std::ssize(values));
}

// A camera's values are counted, which is several times as fast as selecting among them.
template <class T>
double median_of(std::span<const T> values, std::vector<int>& counts) {
  if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
  if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) {
    T least = values.front(), most = least;
    for (const T value : values) {
      least = std::min(least, value);
      most = std::max(most, value);
    }
    if (most - least < 8 * std::ssize(values)) {
      counts.assign(most - least + 1, 0);
      for (const T value : values) ++counts[value - least];
      const auto at_rank = [&](Index rank) {
        Index value = 0;
        while ((rank -= counts[value]) >= 0) ++value;
        return real(least + value);
      };
      return (at_rank((std::ssize(values) - 1) / 2) + at_rank(std::ssize(values) / 2)) / 2;
    }
  }
  return median({values.begin(), values.end()});
}

// By their names, unless one has none or two have the same.
std::vector<PointColumn> columns_for(const ImageInfo& image, std::size_t points) {
  std::vector<std::string> names;
  for (Index channel = 0; channel < image.channels && !image.is_alpha(channel); ++channel) {
    const std::string name = image.channel_name(channel);
    names.push_back(name.empty() ? std::to_string(channel) : name);
  }
  const bool are_unique = std::ranges::all_of(
      names, [&](const std::string& name) { return std::ranges::count(names, name) == 1; });
  std::vector<PointColumn> columns;
  for (std::size_t channel = 0; channel < names.size(); ++channel) {
    for (const char* prefix : {"mean_", "background_"})
      columns.push_back({prefix + (are_unique ? names[channel] : std::to_string(channel)),
                         std::vector<double>(points)});
  }
  return columns;
}

class Measurer {
 public:
  Measurer(const ImageInfo& image, const Points& points, Vector3 radius)
      : columns(columns_for(image, points.size())), whole_(image.extent), points_(points) {
    for (int axis = 0; axis < 3; ++axis)
      reach[axis] = std::min(static_cast<Index>(2 * radius[axis] + 1e-9), whole_[axis] - 1);
    ball_ = shell_of(radius, 0, 1, reach);
    shell_ = shell_of(radius, 1.5, 2, reach);
  }

  // A padded image's points may lie outside.
  Offset voxel_of(std::size_t point) const {
    Offset voxel;
    for (int axis = 0; axis < 3; ++axis)
      voxel[axis] = std::clamp<Index>(std::llround(points_[point][axis]), 0, whole_[axis] - 1);
    return voxel;
  }

  template <class T>
  void measure(const Box& held, const Pixels& pixels, std::span<const std::size_t> numbers) {
    std::vector<T> room;
    std::vector<int> counts;
    for (const std::size_t i : numbers) {
      const Pixels frame = pixels.planes(held.planes_of_frame(points_[i].frame - held.frame));
      const Offset centre = Box::whole({}).moved_by(voxel_of(i)).within(held).corner();
      for (Index channel = 0; 2 * channel < std::ssize(columns); ++channel) {
        std::get<std::vector<double>>(columns[2 * channel].values)[i] =
            mean_of(gather(frame, channel, centre, ball_, room));
        std::get<std::vector<double>>(columns[2 * channel + 1].values)[i] =
            median_of(gather(frame, channel, centre, shell_, room), counts);
      }
    }
  }

  std::vector<PointColumn> columns;
  Offset reach;

 private:
  Extent whole_;
  const Points& points_;
  std::vector<Stretch> ball_, shell_;
};

}  // namespace

std::vector<PointColumn> measure_points(const Job& job, const JobOptions& options, Input& input,
                                        Workspace& chain, const Points& points, Vector3 radius) {
  const ImageInfo& image = input.reader->info();
  Measurer measurer(image, points, radius);
  if (points.empty()) return std::move(measurer.columns);

  // Beside other workers, this one has only its share.
  MemoryPool& host = chain.backend.host_memory();
  host.release_spares();
  const auto cpu = make_cpu_backend({.host_bytes = host.allowance()});
  Workspace work(*cpu, 0, options.write.scratch_for(job.output), [](const std::string&) {});
  FileSource file(work, job.input, *input.reader, image);
  const auto on_file = [&](const Demand& demand) {
    return demand.of(with_halo(demand.block, measurer.reach, image.extent),
                     demand.block == image.extent ? Order::tiled : Order::overlapping);
  };
  const Plan plan = work.plan(image.extent, image.frames, [&](const Demand& demand) {
    // A small block is still in the cache when its points are measured.
    constexpr double cached_bytes = 112 << 20;
    const Cost cost = file.cost_of_taking(on_file(demand));
    return cost + Cost{.overhead_ms = work.copy_ms(cost.peak) *
                                      std::log(std::max(real(cost.peak) / cached_bytes, 1.0))};
  });

  std::vector<Box> boxes = plan.boxes(image.frames);
  std::vector<std::vector<std::size_t>> by_box(boxes.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    Index box = points[i].frame / plan.demand.frames;
    const Offset voxel = measurer.voxel_of(i);
    for (const int axis : {2, 1, 0})
      box = box * ceil_div(image.extent[axis], plan.demand.block[axis]) +
            voxel[axis] / plan.demand.block[axis];
    by_box[box].push_back(i);
  }
  std::erase_if(boxes, [&](const Box& box) { return by_box[&box - boxes.data()].empty(); });
  std::erase(by_box, std::vector<std::size_t>{});
  for (Box& box : boxes) box = with_halo(box, measurer.reach, image.extent);

  file.expect(on_file(plan.demand), boxes);
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const PixelBuffer block = file.take(boxes[i]);
    visit_type(image.type, [&]<class T>(T) {
      parallel_ranges(std::ssize(by_box[i]), 4096, [&](Range part) {
        measurer.measure<T>(boxes[i], block.pixels,
                            std::span(by_box[i]).subspan(part.begin, part.size()));
      });
    });
  }
  return std::move(measurer.columns);
}

}  // namespace gpuimg
