#include "core/pipeline/memory_gate.hpp"

namespace gpuimg {

void MemoryGate::enter(Seat& seat) {
  std::unique_lock lock(mutex_);
  if (seat.share > 0 && growing_ == 0) return;
  vacate(seat);
  changed_.wait(lock, [&] { return growing_ == 0 && free_ >= latest_; });
  take(seat, latest_);
}

void MemoryGate::resize(Seat& seat, int share) {
  std::unique_lock lock(mutex_);
  latest_ = share;
  if (share > seat.share && (growing_ > 0 || share > seat.share + free_)) {
    vacate(seat);
    ++growing_;
    changed_.wait(lock, [&] { return free_ >= share; });
    --growing_;
  }
  take(seat, share);
}

void MemoryGate::leave(Seat& seat) {
  const std::scoped_lock lock(mutex_);
  vacate(seat);
}

void MemoryGate::vacate(Seat& seat) {
  if (seat.share > 0) seat.free_buffers();
  take(seat, 0);
}

void MemoryGate::take(Seat& seat, int share) {
  free_ += seat.share - share;
  seat.share = share;
  if (growing_ > 0 || free_ >= latest_) changed_.notify_all();
}

}  // namespace gpuimg
