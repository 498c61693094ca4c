#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "core/backend/backend.hpp"

namespace gpuimg {

struct StageTimes {
  double read = 0, upload = 0, compute = 0, download = 0, write = 0;  // Milliseconds.
};

// Adds up where a job's time goes on one back end. Timed work may pull blocks, and so start other
// timed work, whose time is then not counted twice.
class Clock {
 public:
  using Work = std::function<void()>;
  using Stage = double StageTimes::*;

  // With `repeat`, computing is done that many more times, warm, and the median counts.
  Clock(Backend& backend, int repeat) : backend_(backend), repeat_(repeat) {}

  void compute(Index step, const Work& work) { time_step(step, repeat_, work); }
  // For work that uses up its input.
  void compute_once(Index step, const Work& work) { time_step(step, 0, work); }
  // With a null `stage`, the time counts for nothing.
  void time(Stage stage, const Work& work);
  // For any thread, and for work that has ended when it returns.
  void time_beside(Stage stage, const Work& work);

  void stop_repeating() { repeat_ = 0; }
  const StageTimes& ms() const { return ms_; }
  double ms_of_step(Index step) const { return steps_.contains(step) ? steps_.at(step) : 0; }

 private:
  void time_step(Index step, int repeat, const Work& work);
  double own_ms(int runs, const Work& work);
  void add(Stage stage, double ms);

  Backend& backend_;
  int repeat_;
  std::atomic<bool> is_repeating_ = false;
  double timed_ms_ = 0;  // Of all outermost work so far, or within the work in hand.
  std::mutex mutex_;
  StageTimes ms_;
  std::map<Index, double> steps_;
};

}  // namespace gpuimg
