#include "core/batch/backend_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <numeric>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/batch/shard.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/job/runner.hpp"

namespace gpuimg {
namespace {

// CUDA takes some 300 ms to start. Estimates are for one core and this assumes four, not the real
// number, so that --threads cannot change the back end, and with it the bytes.
constexpr double gpu_start_core_ms = 4 * 300;
constexpr double gpu_file_core_ms = 4 * 0.25;  // Its launches and waits, however small the file.

// With --device all, a card that cannot be used is left out as long as another can.
BackendChoice open_gpus(const MachineOptions& machine, const GpuAccess& gpu) {
  std::vector<int> devices = machine.devices;
  if (devices.empty()) {
    devices.resize(gpu.list().size());
    std::iota(devices.begin(), devices.end(), 0);
  }
  const Index wanted = machine.verify ? 1 : std::ssize(devices);
  BackendChoice choice{.open = gpu.open};
  for (const int device : devices) {
    if (std::ssize(choice.devices) == wanted) break;
    const BackendOptions options{device, machine.host_bytes() / wanted, machine.memory,
                                 machine.codec == CodecRequest::automatic && !machine.verify};
    try {
      choice.devices.push_back({gpu.open(options), options});
    } catch (const BackendUnavailable& error) {
      if (!machine.devices.empty() || (choice.devices.empty() && device == devices.back())) throw;
      choice.reason += fmt::format("{}GPU {} cannot be used: {}",
                                   choice.reason.empty() ? "" : ", and ", device, error.what());
      continue;
    }
    MemoryPool& memory = choice.devices.back().backend->memory();
    if (!machine.verify) memory.set_limit(memory.limit() / std::ranges::count(devices, device));
  }
  return choice;
}

}  // namespace

Index MachineOptions::host_bytes() const {
  return memory > 0 ? memory : available_host_memory() / 2;
}

CpuEstimate estimate_for(const std::vector<Job>& jobs, const JobOptions& options) {
  // Each file has to be opened, so the largest of each stratum stands for it.
  constexpr Index most_strata = 64;
  const std::vector<Index> order = largest_first(jobs);
  std::vector<std::pair<Job, Index>> strata;
  for (Index first = 0, size = 0; first < std::ssize(order); first += size) {
    const Index even = ceil_div(std::ssize(order), most_strata);
    size = std::min({std::max<Index>(first, 1), even, std::ssize(order) - first});
    strata.emplace_back(jobs[order[first]], size);
  }
  return [strata = std::move(strata), &options](Backend& cpu) {
    double total = 0;
    for (const auto& [job, count] : strata) {
      const double ms = estimate_cpu_ms(job, options, cpu);
      total += std::max(ms - gpu_file_core_ms, 0.0) * static_cast<double>(count);
      if (total > gpu_start_core_ms) break;
    }
    return total;
  };
}

BackendChoice choose_backend(const MachineOptions& machine, const GpuAccess& gpu,
                             const CpuEstimate& estimate, const std::function<void()>& meanwhile) {
  limit_threads(machine.threads);
  if (machine.memory > 0) return_freed_memory_at_once();
  const BackendOptions limits{.host_bytes = machine.host_bytes()};
  BackendChoice cpu{.open = make_cpu_backend};
  cpu.devices.push_back({make_cpu_backend(limits), limits});
  const bool needs_gpu = machine.backend == BackendRequest::cuda || machine.verify;
  if (!needs_gpu && (machine.backend == BackendRequest::cpu || estimate == nullptr)) return cpu;
  if (!needs_gpu && estimate(cpu.main()) <= gpu_start_core_ms) {
    cpu.reason = "the job is too small to need a GPU";
    return cpu;
  }

  BackendChoice cuda;
  try {
    auto starting = std::async(std::launch::async | std::launch::deferred, open_gpus,
                               std::cref(machine), std::cref(gpu));
    if (meanwhile) meanwhile();
    cuda = starting.get();
  } catch (const BackendUnavailable& error) {
    cpu.reason = error.what();
    if (!needs_gpu) return cpu;
    throw BackendUnavailable(
        machine.verify
            ? fmt::format("--verify needs a GPU, but {}; leave --verify out", error.what())
            : fmt::format("--backend cuda needs a GPU, but {}; use --backend cpu", error.what()));
  }
  cuda.main().enter_thread();
  if (!machine.verify) return cuda;
  if (machine.backend == BackendRequest::cpu) std::swap(cpu, cuda);
  cuda.other = std::move(cpu.devices.front().backend);
  return cuda;
}

}  // namespace gpuimg
