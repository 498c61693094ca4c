#include "core/pipeline/backend_choice.hpp"

#include <fmt/core.h>

#include <limits>

#include "core/cpu/cpu_backend.hpp"
#include "core/image/host_memory.hpp"
#include "core/parallel.hpp"

namespace gpuimg {
namespace {

// CUDA takes some 300 ms to start. Estimates are for one core and this assumes four, not the real
// number, so that --threads cannot change the back end, and with it the bytes.
constexpr double gpu_start_core_ms = 4 * 300;

// Stops once the sum settles the choice, as each file has to be opened.
double estimate_batch_ms(const std::vector<Job>& jobs, const Operation& operation,
                         const JobOptions& options, Backend& cpu) {
  constexpr std::size_t most_files = 200;
  if (jobs.size() > most_files) return std::numeric_limits<double>::infinity();
  double total = 0;
  for (const Job& job : jobs) {
    total += estimate_cpu_ms(job, operation, options, cpu);
    if (total > gpu_start_core_ms) break;
  }
  return total;
}

}  // namespace

Index MachineOptions::host_bytes() const {
  return memory > 0 ? memory : available_host_memory() / 2;
}

BackendChoice choose_backend(const MachineOptions& machine, const GpuAccess& gpu,
                             const std::vector<Job>& jobs, const Operation* operation,
                             const JobOptions& options) {
  if (operation == nullptr) return choose_backend(machine, gpu, nullptr);
  return choose_backend(machine, gpu, [&](Backend& cpu) {
    return estimate_batch_ms(jobs, *operation, options, cpu);
  });
}

BackendChoice choose_backend(const MachineOptions& machine, const GpuAccess& gpu,
                             const CpuEstimate& estimate) {
  limit_threads(machine.threads);
  const BackendOptions limits{machine.device, machine.host_bytes(), machine.memory};
  auto cpu = make_cpu_backend(limits);
  const bool cpu_asked = machine.backend == BackendRequest::cpu;

  if (machine.backend == BackendRequest::cuda || machine.verify) {
    std::unique_ptr<Backend> cuda;
    try {
      cuda = gpu.open(limits);
    } catch (const BackendUnavailable& error) {
      throw BackendUnavailable(
          machine.verify
              ? fmt::format("--verify needs a GPU, but {}; leave --verify out", error.what())
              : fmt::format("--backend cuda needs a GPU, but {}; use --backend cpu", error.what()));
    }
    if (cpu_asked) return {std::move(cpu), std::move(cuda)};
    return {std::move(cuda), machine.verify ? std::move(cpu) : nullptr};
  }
  if (cpu_asked || estimate == nullptr) return {std::move(cpu)};
  if (estimate(*cpu) <= gpu_start_core_ms) {
    return {std::move(cpu), nullptr, "it ends this job before a GPU would start"};
  }
  try {
    return {gpu.open(limits)};
  } catch (const BackendUnavailable& error) {
    return {std::move(cpu), nullptr, error.what()};
  }
}

}  // namespace gpuimg
