#include "core/parallel.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <optional>

namespace gpuimg {

void parallel_ranges(Index count, Index item_cost, const std::function<void(Range)>& work) {
  constexpr Index worth_a_thread = 1 << 16;
  const Index grain = ceil_div(worth_a_thread, std::max<Index>(item_cost, 1));
  if (count <= grain) return work({0, count});
  tbb::parallel_for(tbb::blocked_range<Index>(0, count, grain),
                    [&](const tbb::blocked_range<Index>& range) {
                      work({range.begin(), range.end()});
                    });
}

void limit_threads(int threads) {
  static std::optional<tbb::global_control> limit;
  limit.reset();
  if (threads > 0) limit.emplace(tbb::global_control::max_allowed_parallelism, threads);
}

int thread_count() {
  const auto allowed =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return std::min(static_cast<int>(allowed), tbb::this_task_arena::max_concurrency());
}

}  // namespace gpuimg
