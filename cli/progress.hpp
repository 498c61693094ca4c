#pragma once

#include "core/base/stopwatch.hpp"
#include "core/image/extent.hpp"

namespace gpuimg {

// A line on stderr that redraws itself. It shows only on a terminal, and not for short runs.
class ProgressBar {
 public:
  ProgressBar(Index count, const char* unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void update(double done);
  void clear();  // Before any other line is printed.

 private:
  Index count_;
  const char* unit_;
  bool enabled_;
  bool visible_ = false;
  Stopwatch watch_;
  double last_drawn_s_ = 0;
};

}  // namespace gpuimg
