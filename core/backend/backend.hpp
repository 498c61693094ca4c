#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/backend/combine.hpp"
#include "core/backend/sort_key.hpp"
#include "core/image/pixels.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

struct Resample;
class BiasPrimitives;
class CorrelationPrimitives;
class FourierPrimitives;
class JpegCodec;
class MatchPrimitives;
class PeakPrimitives;
class RankPrimitives;
class SiftPrimitives;
class VotePrimitives;

// Memory and hot loops, for operations that are written once. Calls take effect in order, but may
// return before they have. One thread uses a back end at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;  // "cpu" or "cuda".
  virtual std::string device_name() const = 0;

  // Comes first on any thread other than the one that made the back end.
  virtual void enter_thread() {}

  // The same pool when the back end computes in host memory.
  virtual MemoryPool& memory() = 0;
  virtual MemoryPool& host_memory() = 0;
  bool computes_in_host_memory() { return &memory() == &host_memory(); }

  Volume make_volume(Extent extent) { return gpuimg::make_volume(memory(), extent); }
  Volume copy_of(View<const float> view) {
    Volume copy = make_volume(view.extent);
    combine(Combine::copy, view, copy.view);
    return copy;
  }

  // The host's side may be reused or read as soon as these return.
  virtual void upload(const void* host, void* target, Index bytes) = 0;
  virtual void download(const void* source, void* host, Index bytes) = 0;
  // Starts a copy, either way, for any other thread while the back end computes. Work that was
  // started on this memory must have ended. That thread then waits for all its copies.
  virtual void copy_in_background(const void* source, void* target, Index bytes) = 0;
  virtual void wait_for_copies() {}

  template <class T>
  std::vector<T> to_host(const T* values, Index count) {
    std::vector<T> copy(count);
    if (count > 0) download(values, copy.data(), count * Index{sizeof(T)});
    return copy;
  }
  template <class T>
  Buffer to_back_end(const std::vector<T>& values) {
    const Index bytes = std::ssize(values) * Index{sizeof(T)};
    Buffer copy = memory().allocate(bytes);
    if (bytes > 0) upload(values.data(), copy.get(), bytes);
    return copy;
  }

  // Between a file's type and float32, both in the back end's memory. pack() returns how many
  // values it had to clamp. unpack() takes `luma` too.
  virtual void unpack(const Pixels& pixels, Index channel, View<float> out) = 0;
  virtual Index pack(View<const float> in, const Pixels& pixels, Index channel) = 0;

  virtual void combine(Combine how, View<const float> source, View<float> target) = 0;
  virtual void resample(const Resample& step) = 0;
  // The keys all differ. A back end may pass over the bits outside `bits`.
  virtual void sort(std::span<SortKey> keys, Range bits) = 0;
  void sort(std::span<SortKey> keys) { sort(keys, {0, 64}); }

  // What `work` starts comes after all so far, but may run beside what follows, until join(). It
  // must not allocate.
  virtual void aside(const std::function<void()>& work) { work(); }
  virtual void join() {}

  virtual void wait() = 0;

  // Runs `work` several times on end, waits for all that it started, and returns the milliseconds
  // that each run took. `work` may call it too.
  virtual std::vector<double> time_runs(int runs, const std::function<void()>& work) = 0;

  virtual CorrelationPrimitives& correlation() = 0;
  virtual FourierPrimitives& fourier() = 0;
  virtual PeakPrimitives& peaks() = 0;
  virtual RankPrimitives& ranks() = 0;
  virtual VotePrimitives& votes() = 0;
  virtual SiftPrimitives& sift() = 0;
  virtual MatchPrimitives& matching() = 0;
  virtual BiasPrimitives& bias() = 0;
  virtual JpegCodec* jpeg() { return nullptr; }
};

struct BackendOptions {
  int device = 0;
  Index host_bytes = 0;     // The most memory to hold on the host.
  Index device_bytes = 0;   // And on the device; 0 for most of what is free.
  bool jpeg_codec = false;  // Offer one, where it is installed.
};

struct GpuSummary {
  std::string name;
  Index bytes = 0;
  int major = 0, minor = 0;  // Compute capability.
};

// How the program reaches the GPU back end, which core does not link. Both throw
// BackendUnavailable with the reason.
struct GpuAccess {
  std::function<std::unique_ptr<Backend>(const BackendOptions&)> open;
  std::function<std::vector<GpuSummary>()> list;
};

}  // namespace gpuimg
