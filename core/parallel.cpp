#include "core/parallel.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <future>
#include <optional>
#include <vector>

namespace gpuimg {
namespace {

#ifdef __SANITIZE_THREAD__
// ThreadSanitizer cannot see the locks inside a system's oneTBB, so the same ranges go to threads.
void share(Index count, Index grain, const std::function<void(Range)>& work) {
  const Index each = std::max(grain, ceil_div(count, thread_count()));
  std::vector<std::future<void>> parts;
  for (Index first = 0; first < count; first += each) {
    parts.push_back(
        std::async(std::launch::async, work, Range{first, std::min(first + each, count)}));
  }
  for (auto& part : parts) part.get();
}

void sort(std::span<std::uint64_t> values) { std::ranges::sort(values); }
#else
void share(Index count, Index grain, const std::function<void(Range)>& work) {
  tbb::parallel_for(tbb::blocked_range<Index>(0, count, grain),
                    [&](const tbb::blocked_range<Index>& range) {
                      work({range.begin(), range.end()});
                    });
}

void sort(std::span<std::uint64_t> values) { tbb::parallel_sort(values.begin(), values.end()); }
#endif

}  // namespace

void parallel_ranges(Index count, Index item_cost, const std::function<void(Range)>& work) {
  constexpr Index worth_a_thread = 1 << 16;
  const Index grain = ceil_div(worth_a_thread, std::max<Index>(item_cost, 1));
  if (count <= grain) return work({0, count});
  share(count, grain, work);
}

void parallel_sort(std::span<std::uint64_t> values) { sort(values); }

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
