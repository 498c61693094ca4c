#pragma once

#include "core/job/job.hpp"

namespace gpuimg {

enum class BackendRequest { automatic, cuda, cpu };
enum class CodecRequest { automatic, cpu };

struct MachineOptions {
  BackendRequest backend = BackendRequest::automatic;
  CodecRequest codec = CodecRequest::automatic;
  std::vector<int> devices{0};  // Empty for all.
  int threads = 0;              // 0 for every core.
  Index memory = 0;  // Bytes, for host and device each; 0 for what the machine can spare.
  bool verify = false;

  Index host_bytes() const;
};

struct BackendChoice {
  struct Device {
    std::unique_ptr<Backend> backend;
    BackendOptions options;
  };
  std::vector<Device> devices;     // One for each GPU, or the CPU.
  std::unique_ptr<Backend> other;  // For --verify.
  std::function<std::unique_ptr<Backend>(const BackendOptions&)> open;  // One more on a device.
  std::string reason;  // Why `auto` took the CPU, or a GPU is left out.

  Backend& main() const { return *devices.front().backend; }
};

// Milliseconds for the whole work on one core. Null for work that a GPU does not speed up.
using CpuEstimate = std::function<double(Backend& cpu)>;

CpuEstimate estimate_for(const std::vector<Job>& jobs, const JobOptions& options);

// `meanwhile` runs while CUDA starts.
// Throws BackendUnavailable if the GPU is asked for, or needed for --verify, and is not there.
BackendChoice choose_backend(const MachineOptions& machine, const GpuAccess& gpu,
                             const CpuEstimate& estimate,
                             const std::function<void()>& meanwhile = {});

}  // namespace gpuimg
