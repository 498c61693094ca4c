#pragma once

#include "core/pipeline/job.hpp"

namespace gpuimg {

enum class BackendRequest { automatic, cuda, cpu };

struct MachineOptions {
  BackendRequest backend = BackendRequest::automatic;
  int device = 0;
  int threads = 0;   // 0 for every core.
  Index memory = 0;  // Bytes, for host and device each; 0 for what the machine can spare.
  bool verify = false;

  Index host_bytes() const;
};

struct BackendChoice {
  std::unique_ptr<Backend> main, other;
  std::string reason;  // Why `auto` took the CPU.
};

// Milliseconds for the whole work on one core. Null for work that a GPU does not speed up.
using CpuEstimate = std::function<double(Backend& cpu)>;

// Throws BackendUnavailable if the GPU is asked for, or needed for --verify, and is not there.
BackendChoice choose_backend(const MachineOptions& machine, const GpuAccess& gpu,
                             const CpuEstimate& estimate);
BackendChoice choose_backend(const MachineOptions& machine, const GpuAccess& gpu,
                             const std::vector<Job>& jobs, const Operation* operation,
                             const JobOptions& options);

}  // namespace gpuimg
