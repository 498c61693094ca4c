#pragma once

#include "core/base/stopwatch.hpp"
#include "core/image/extent.hpp"

namespace gpuimg {

// A line on stderr that redraws itself. It shows only on a terminal, and not for short runs.
class ProgressBar {
 public:
  explicit ProgressBar(Index files);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void update(double files_done);
  void clear();  // Before any other line is printed.

 private:
  Index files_;
  bool enabled_;
  bool visible_ = false;
  Stopwatch watch_;
  double last_drawn_s_ = 0;
};

}  // namespace gpuimg
