#include "core/base/parallel.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <limits>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/memory.hpp"

namespace gpuimg {
namespace {

// oneTBB's own arena has a place for each core, so more threads than that need a wider one.
tbb::task_arena* wide_arena = nullptr;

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
#else
void share(Index count, Index grain, const std::function<void(Range)>& work) {
  const auto run = [&] {
    tbb::parallel_for(tbb::blocked_range<Index>(0, count, grain),
                      [&](const tbb::blocked_range<Index>& range) {
                        work({range.begin(), range.end()});
                      });
  };
  wide_arena != nullptr ? wide_arena->execute(run) : run();
}
#endif

Index core_count() { return tbb::this_task_arena::max_concurrency(); }

// As `docker --cpus` sets it. oneTBB itself goes by the affinity mask alone.
Index cores_in_quota() {
  Index cores = core_count();
  for (const std::filesystem::path& group : control_groups("cpu")) {
    Index quota = 0, period = 0;  // "max" or -1 where there is no quota.
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  }
  return cores;
}

Index soft_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return static_cast<Index>(std::min<rlim_t>(limit.rlim_cur, std::numeric_limits<Index>::max()));
}

// How many of `wanted` more threads the system grants at once.
Index count_startable(Index wanted) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::scoped_lock closed(gate);
  try {
    while (std::ssize(threads) < wanted)
      threads.emplace_back([&gate] { const std::scoped_lock passing(gate); });
  } catch (const std::exception&) {
    return std::ssize(threads);
  }
  return wanted;
}

// oneTBB cannot go on once it is refused a thread, so it must not ask for too many.
Index threads_within_limits() {
  constexpr Index granted_on_any_machine = 8;
  // Each one stands for a batch's worker and one of oneTBB, and either reserves a stack and a
  // malloc arena.
  constexpr Index address_space_each = Index{256} << 20;
  const Index threads = std::clamp<Index>(soft_limit(RLIMIT_AS) / address_space_each, 1,
                                          std::max(core_count(), granted_on_any_machine));

  // Other processes count towards these limits, so only a trial tells what is left of a low one.
  constexpr Index ample = 4096;
  Index processes = soft_limit(RLIMIT_NPROC);
  for (const std::filesystem::path& group : control_groups("pids")) {
    if (Index limit = 0; std::ifstream(group / "pids.max") >> limit)
      processes = std::min(processes, limit);
  }
  if (processes >= ample) return threads;
  constexpr Index started_each = 4;  // A worker, its reader and writer, and one of oneTBB.
  return std::max<Index>(count_startable(started_each * threads) / started_each, 1);
}

}  // namespace

void parallel_ranges(Index count, Index item_cost, const std::function<void(Range)>& work) {
  constexpr Index worth_a_thread = 1 << 16;
  const Index grain = ceil_div(worth_a_thread, std::max<Index>(item_cost, 1));
  if (count <= grain) return work({0, count});
  share(count, grain, work);
}

void limit_threads(int threads) {
  // oneTBB starts workers as soon as no limit is alive, even while the process exits. So a new
  // limit is made before the old one goes, and the last one is never destroyed.
  static auto& limit = *new std::unique_ptr<tbb::global_control>;
  static const Index most = threads_within_limits(), quota = cores_in_quota();
  const Index count = std::min(threads > 0 ? threads : quota, most);
  limit =
      std::make_unique<tbb::global_control>(tbb::global_control::max_allowed_parallelism, count);
  if (count > core_count() && wide_arena == nullptr)
    wide_arena = new tbb::task_arena(static_cast<int>(most));
}

int thread_count() {
  const auto allowed =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return static_cast<int>(allowed);
}

}  // namespace gpuimg
