#pragma once

#include <chrono>

namespace gpuimg {

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }
  double seconds() const { return ms() / 1000; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

template <class Work>
double elapsed_ms(const Work& work) {
  const Stopwatch watch;
  work();
  return watch.ms();
}

}  // namespace gpuimg
