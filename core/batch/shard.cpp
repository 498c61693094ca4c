#include "core/batch/shard.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <queue>

namespace gpuimg {

std::vector<Index> largest_first(const std::vector<Job>& jobs) {
  std::vector<Index> order(jobs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index a, Index b) {
    return std::tie(jobs[b].input_bytes, jobs[a].input) <
           std::tie(jobs[a].input_bytes, jobs[b].input);
  });
  return order;
}

std::vector<Job> take_shard(std::vector<Job> jobs, Shard shard) {
  constexpr Index cost_of_a_file = 1 << 16;  // In bytes.
  using Load = std::pair<Index, Index>;      // Bytes, and the shard that has them.
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (Index i = 0; i < std::min(shard.count, std::ssize(jobs)); ++i) loads.emplace(0, i);
  std::vector<bool> is_ours(jobs.size());
  for (const Index job : largest_first(jobs)) {
    const auto [bytes, lightest] = loads.top();
    loads.pop();
    loads.emplace(bytes + jobs[job].input_bytes + cost_of_a_file, lightest);
    is_ours[job] = lightest == shard.index;
  }
  std::vector<Job> ours;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (is_ours[i]) ours.push_back(std::move(jobs[i]));
  }
  return ours;
}

std::string digest_of_list(const std::vector<Job>& jobs) {
  std::size_t sum = 0;
  for (const Job& job : jobs) {
    sum += std::hash<std::string>{}(fmt::format(
        "{} {}", job.input_bytes, std::filesystem::path(job.input).filename().string()));
  }
  return fmt::format("{:016x}", sum);
}

}  // namespace gpuimg
