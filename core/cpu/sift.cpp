#include "core/cpu/sift.hpp"

#include "core/cpu/for_each_voxel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/sift.cpp"
#include <hwy/foreach_target.h>  // Must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpuimg::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Only a site that beats its six nearest neighbours is looked at closely.
void search_row(const ScaleSpace& space, Site start, std::span<SortKey> keys, SiftTally* tally) {
  const View<float>& levels = space.octaves[start.octave].levels;
  const hn::CappedTag<float, 8> lanes;
  const auto n = static_cast<int>(hn::Lanes(lanes));
  const auto end = static_cast<int>(levels.extent.x) - ScaleSpace::border;
  const float* const row = levels.row(start.y, start.layer);
  const auto least = hn::Set(lanes, space.least_sample());
  for (int x = start.x; x < end; x += n) {  // What is read beyond the row belongs to the next.
    const auto difference = [&](Index step) HWY_ATTR {
      return hn::Sub(hn::LoadU(lanes, row + x + step + levels.plane),
                     hn::LoadU(lanes, row + x + step));
    };
    const auto own = difference(0);
    const auto is_strong = hn::Gt(hn::Abs(own), least);
    if (hn::AllFalse(lanes, is_strong)) continue;
    auto high = own, low = own;
    for (const Index step : {Index{1}, levels.pitch, levels.plane}) {
      high = hn::Max(high, hn::Max(difference(step), difference(-step)));
      low = hn::Min(low, hn::Min(difference(step), difference(-step)));
    }
    const auto rival = hn::IfThenElse(hn::Gt(own, hn::Zero(lanes)), high, low);
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(lanes, hn::And(is_strong, hn::Eq(own, rival)), bits.data());
    for (unsigned rest = bits[0]; rest != 0 && x + std::countr_zero(rest) < end; rest &= rest - 1) {
      const SortKey key =
          keypoint_key(space, {start.octave, start.layer, x + std::countr_zero(rest), start.y});
      if (key == no_keypoint) continue;
      if (const auto at = std::atomic_ref(tally->extrema)++; at < keys.size()) keys[at] = key;
    }
  }
}

struct OneThread {
  template <int Columns, int Rows, class Visit>
  static void for_each(Visit visit) {
    for (int row = 0; row < Rows; ++row) {
      for (int column = 0; column < Columns; ++column) visit(column, row);
    }
  }
  template <int Columns, int Rows, class Visit>
  static void for_each_apart(Visit visit) {
    for_each<Columns, Rows>(visit);
  }
  static bool is_first() { return true; }
  static void add(std::int32_t& sum, int value) { sum += value; }
  static float max(float value) { return value; }
  static float sum(float value) { return value; }
};

// Flattened, so that the shared code is compiled for this instruction set.
HWY_FLATTEN void orient_range(const Orient& step, Range range) {
  Orient::Work work{};
  for (Index i = range.begin; i < range.end; ++i) step(i, work, OneThread{});
}

HWY_FLATTEN void describe_range(const Describe& step, Range range) {
  Describe::Work work{};
  for (Index i = range.begin; i < range.end; ++i) step(i, work, OneThread{});
}

}  // namespace gpuimg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpuimg {

HWY_EXPORT(search_row);
HWY_EXPORT(orient_range);
HWY_EXPORT(describe_range);

constexpr Index patch_cost = 4096;

void CpuSift::apply(const PictureStep& step) {
  std::visit([](const auto& chosen) { for_each_voxel(chosen); }, step);
}

void CpuSift::find_extrema(const ScaleSpace& space, int octave, std::span<SortKey> keys,
                           SiftTally* tally) {
  const Extent extent = space.octaves[octave].levels.extent;
  parallel_ranges(extent.y - Index{2} * ScaleSpace::border, extent.x * extent.z, [&](Range rows) {
    for (auto y = static_cast<int>(rows.begin); y < rows.end; ++y) {
      for (int layer = 1; layer <= space.layers; ++layer) {
        HWY_DYNAMIC_DISPATCH(search_row)
        (space, {octave, layer, ScaleSpace::border, y + ScaleSpace::border}, keys, tally);
      }
    }
  });
}

void CpuSift::orient(const Orient& step) {
  parallel_ranges(step.count, patch_cost, [&](Range range) {
    HWY_DYNAMIC_DISPATCH(orient_range)(step, range);
  });
}

void CpuSift::describe(const Describe& step) {
  parallel_ranges(step.count, patch_cost, [&](Range range) {
    HWY_DYNAMIC_DISPATCH(describe_range)(step, range);
  });
}

}  // namespace gpuimg
#endif
