#include "core/base/error.hpp"
#include "cuda/bias.cuh"
#include "cuda/correlate.cuh"
#include "cuda/cuda_backend.hpp"
#include "cuda/fourier.cuh"
#include "cuda/host_pages.cuh"
#include "cuda/jpeg.cuh"
#include "cuda/match.cuh"
#include "cuda/peaks.cuh"
#include "cuda/ranks.cuh"
#include "cuda/sift.cuh"
#include "cuda/sort.cuh"
#include "cuda/votes.cuh"
#include "cuda/voxelwise.cuh"

namespace gpuimg {
namespace cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const BackendOptions& options)
      : device_(options.device, options.device_bytes),
        host_(options.host_bytes),
        jpeg_(options.jpeg_codec ? make_jpeg_codec(*this, device_) : nullptr) {}

  std::string name() const override { return "cuda"; }
  std::string device_name() const override { return device_.properties().name; }

  void enter_thread() override { GPUIMG_CUDA_CHECK(cudaSetDevice(device_.index())); }

  MemoryPool& memory() override { return device_.memory(); }
  MemoryPool& host_memory() override { return host_.pool(); }

  void upload(const void* host, void* target, Index bytes) override {
    const bool is_pinned = host_.pin(host);
    GPUIMG_CUDA_CHECK(
        cudaMemcpyAsync(target, host, bytes, cudaMemcpyHostToDevice, device_.stream()));
    // From pageable memory, the call returns only once it has taken the values.
    if (is_pinned) device_.wait();
  }
  void download(const void* source, void* host, Index bytes) override {
    host_.pin(host);
    device_.download(source, host, bytes);
  }

  void copy_in_background(const void* source, void* target, Index bytes) override {
    enter_thread();
    host_.pin(source);
    host_.pin(target);
    GPUIMG_CUDA_CHECK(
        cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, cudaStreamPerThread));
  }
  void wait_for_copies() override {
    enter_thread();
    GPUIMG_CUDA_CHECK(cudaStreamSynchronize(cudaStreamPerThread));
  }

  void unpack(const Pixels& pixels, Index channel, View<float> out) override {
    cuda::unpack(device_, pixels, channel, out);
  }
  Index pack(View<const float> in, const Pixels& pixels, Index channel) override {
    return cuda::pack(device_, in, pixels, channel);
  }
  void combine(Combine how, View<const float> source, View<float> target) override {
    cuda::combine(device_, how, source, target);
  }
  void resample(const Resample& step) override { cuda::resample(device_, step); }
  void sort(std::span<SortKey> keys, Range bits) override { cuda::sort(device_, keys, bits); }

  void aside(const std::function<void()>& work) override { device_.aside(work); }
  void join() override { device_.join(); }
  void wait() override { device_.wait(); }
  std::vector<double> time_runs(int runs, const std::function<void()>& work) override {
    // Taken out, so that a call from within `work` gets others.
    std::vector<Event> events;
    for (int i = 0; i <= runs; ++i) {
      if (events_.empty()) events_.push_back(make_event(cudaEventDefault));
      events.push_back(std::move(events_.back()));
      events_.pop_back();
    }
    for (int i = 0; i <= runs; ++i) {
      GPUIMG_CUDA_CHECK(cudaEventRecord(events[i].get(), device_.stream()));
      if (i < runs) work();
    }
    device_.wait();
    std::vector<double> times;
    for (int i = 0; i < runs; ++i) {
      float ms = 0;
      GPUIMG_CUDA_CHECK(cudaEventElapsedTime(&ms, events[i].get(), events[i + 1].get()));
      times.push_back(ms);
    }
    std::ranges::move(events, std::back_inserter(events_));
    return times;
  }

  CorrelationPrimitives& correlation() override { return correlation_; }
  FourierPrimitives& fourier() override { return fourier_; }
  PeakPrimitives& peaks() override { return peaks_; }
  RankPrimitives& ranks() override { return ranks_; }
  VotePrimitives& votes() override { return votes_; }
  SiftPrimitives& sift() override { return sift_; }
  MatchPrimitives& matching() override { return matching_; }
  BiasPrimitives& bias() override { return bias_; }
  JpegCodec* jpeg() override { return jpeg_.get(); }

 private:
  Device device_;
  HostPages host_;
  std::unique_ptr<JpegCodec> jpeg_;
  std::vector<Event> events_;
  FftPlans plans_{device_};
  CudaCorrelation correlation_{device_, plans_};
  CudaFourier fourier_{device_, plans_};
  CudaPeaks peaks_{device_};
  CudaRanks ranks_{device_};
  CudaVotes votes_{device_};
  DeviceSift sift_{device_};
  CudaMatch matching_{device_};
  CudaBias bias_{device_};
};

}  // namespace
}  // namespace cuda

std::vector<GpuSummary> list_gpus() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    throw BackendUnavailable(driver == 0 ? "no NVIDIA driver is installed"
                                         : cudaGetErrorString(status));
  }
  std::vector<GpuSummary> gpus;
  for (int i = 0; i < count; ++i) {
    cudaDeviceProp properties{};
    GPUIMG_CUDA_CHECK(cudaGetDeviceProperties(&properties, i));
    gpus.push_back({properties.name, static_cast<Index>(properties.totalGlobalMem),
                    properties.major, properties.minor});
  }
  return gpus;
}

// Has no work: whether it loads tells whether this build has code for the chip.
__global__ void probe_kernel() {}

static void require_code_for(const std::string& gpu) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, probe_kernel);
  cudaGetLastError();
  if (status == cudaErrorUnsupportedPtxVersion) {
    throw Error("the driver is too old to compile this build's code for the " + gpu +
                " (it needs one for CUDA " + std::to_string(CUDART_VERSION / 1000) + "." +
                std::to_string(CUDART_VERSION % 1000 / 10) + ")");
  }
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory("");
  if (status != cudaSuccess) throw Error("this build has no code for the " + gpu);
}

std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options) {
  try {
    const auto count = std::ssize(list_gpus());
    if (options.device >= count) {
      throw Error("there is no GPU " + std::to_string(options.device) + " among " +
                  std::to_string(count) + ", counted from 0");
    }
    auto backend = std::make_unique<cuda::CudaBackend>(options);
    require_code_for(backend->device_name());
    // With less, a job would fail with advice on --memory that cannot help.
    constexpr Index least_bytes = Index{64} << 20;
    const Index limit = backend->memory().limit();
    if (limit < least_bytes && limit != options.device_bytes) throw OutOfMemory("");
    return backend;
  } catch (const OutOfMemory&) {
    throw BackendUnavailable("other programs hold nearly all the memory of GPU " +
                             std::to_string(options.device));
  } catch (const Error& error) {
    throw BackendUnavailable(error.what());
  }
}

}  // namespace gpuimg
