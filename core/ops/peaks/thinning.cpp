#include "core/ops/peaks/thinning.hpp"

#include <algorithm>
#include <functional>

#include "core/ops/peaks/peak_steps.hpp"

namespace gpuimg {
namespace {

// Whether a box holds so many peaks, on average, that one thread thins them sooner than many.
bool is_crowd(Index peaks, Extent extent, Offset radius) {
  double in_a_box = real(peaks);
  for (int axis = 0; axis < 3; ++axis)
    in_a_box *= std::min(1.0, real(2 * radius[axis] + 1) / real(extent[axis]));
  return in_a_box > 128;
}

// As ThinPeaks, on one thread. Only the kept peaks stay in the list, so a crowd costs little.
template <class T, class Voxel>
void thin_in_order(std::vector<T>& peaks, Voxel voxel_of, Extent extent, Offset radius) {
  std::vector<SortKey> voxels(peaks.size());
  std::vector<Fate> fates(peaks.size(), Fate::kept);
  const ThinPeaks thin{voxels.data(), 0, extent, radius, fates.data()};
  Index kept = 0;
  for (const T& peak : peaks) {
    voxels[kept] = std::invoke(voxel_of, peak);
    Index rival = thin.first_in_box(kept);
    if (thin.judge(kept, rival) == Fate::kept) peaks[kept++] = peak;
  }
  peaks.resize(kept);
}

// Gives `work` a counter in the back end's memory, and returns where it ends up.
std::uint32_t counted(Backend& backend, const std::function<void(std::uint32_t*)>& work) {
  const Buffer counter = backend.to_back_end(std::vector<std::uint32_t>(1));
  work(as<std::uint32_t>(counter));
  return backend.to_host(as<std::uint32_t>(counter), 1).front();
}

// Returns the Fate of each peak.
Buffer thin_in_rounds(Backend& backend, const PeakScan& scan, std::span<const SortKey> peaks) {
  const Index count = std::ssize(peaks);
  Buffer fates = backend.to_back_end(std::vector<Fate>(count));
  const Grid<std::uint32_t> awaited(backend.memory(), {count});
  ThinPeaks thin{.keys = peaks.data(),
                 .shift = run_index_shift,
                 .extent = scan.in.extent,
                 .radius = scan.radius,
                 .fates = as<Fate>(fates),
                 .awaited = awaited.view.data,
                 .count = count};
  // Asking whether any peak still waits costs more than a round with little to do.
  const auto some_rounds = [&](std::uint32_t* has_waited) {
    for (int left = 4; left > 0; --left) {
      thin.has_waited = left == 1 ? has_waited : nullptr;
      backend.peaks().apply(thin);
      thin.is_first_round = false;
    }
  };
  while (counted(backend, some_rounds) != 0) {
  }
  return fates;
}

// Returns the kept peaks, at the front of the list.
std::span<SortKey> thin_on_host(Backend& backend, const PeakScan& scan, std::span<SortKey> peaks) {
  std::vector<SortKey> keys = backend.to_host(peaks.data(), std::ssize(peaks));
  thin_in_order(keys, high_half, scan.in.extent, scan.radius);
  const std::span<SortKey> kept = peaks.first(keys.size());
  backend.upload(keys.data(), kept.data(), static_cast<Index>(kept.size_bytes()));
  return kept;
}

}  // namespace

void thin_peaks(std::vector<Peak>& peaks, Extent extent, Offset radius) {
  thin_in_order(peaks, &Peak::voxel, extent, radius);
}

Index thin_and_append(Backend& backend, const PeakScan& scan, std::span<SortKey> peaks,
                      SortKey* appended) {
  Buffer fates;
  if (scan.block_maxima.data != nullptr) {  // Else no box reaches past the neighbours.
    if (is_crowd(std::ssize(peaks), scan.in.extent, scan.radius)) {
      peaks = thin_on_host(backend, scan, peaks);
    } else {
      fates = thin_in_rounds(backend, scan, peaks);
    }
  }
  return counted(backend, [&](std::uint32_t* added) {
    backend.peaks().apply(
        AppendPlateaus{scan, peaks.data(), as<Fate>(fates), appended, added, std::ssize(peaks)});
  });
}

}  // namespace gpuimg
