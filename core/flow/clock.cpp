#include "core/flow/clock.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/base/statistics.hpp"
#include "core/base/stopwatch.hpp"

namespace gpuimg {

void Clock::time(Stage stage, const Work& work) { add(stage, own_ms(1, work)); }

void Clock::time_beside(Stage stage, const Work& work) { add(stage, elapsed_ms(work)); }

void Clock::time_step(Index step, int repeat, const Work& work) {
  double ms = own_ms(1, work);
  if (is_repeating_) return;
  if (repeat > 0) {
    is_repeating_ = true;
    ms = own_ms(repeat, work);
    is_repeating_ = false;
  }
  steps_[step] += ms;
  add(&StageTimes::compute, ms);
}

// The median over the runs, each without the timed work within it.
double Clock::own_ms(int runs, const Work& work) {
  const double before = timed_ms_;
  std::vector<double> within;
  std::vector<double> times = backend_.time_runs(runs, [&] {
    timed_ms_ = 0;
    work();
    within.push_back(timed_ms_);
  });
  timed_ms_ = std::accumulate(times.begin(), times.end(), before);
  for (int i = 0; i < runs; ++i) times[i] = std::max(times[i] - within[i], 0.0);
  return median(times);
}

void Clock::add(Stage stage, double ms) {
  const std::scoped_lock lock(mutex_);
  if (stage != nullptr && !is_repeating_) ms_.*stage += ms;
}

}  // namespace gpuimg
