#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace gpuimg {

// Shares one worker's memory among its lanes. A lane keeps its seat, and so its buffers, from file
// to file, until a file that needs more makes the others stand up.
class MemoryGate {
 public:
  static constexpr int whole = 1 << 16;

  struct Seat {
    std::function<void()> free_buffers;
    int share = 0;
  };

  // Before a file is taken: waits for as much as the latest file needed.
  void enter(Seat& seat);
  // Once the file's size is known.
  void resize(Seat& seat, int share);
  void leave(Seat& seat);

 private:
  void vacate(Seat& seat);
  void take(Seat& seat, int share);

  std::mutex mutex_;
  std::condition_variable changed_;
  int free_ = whole, latest_ = whole;
  int growing_ = 0;  // Lanes that hold a file and wait for room. They go first.
};

}  // namespace gpuimg
