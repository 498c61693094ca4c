#pragma once

#include "core/job/job.hpp"

namespace gpuimg {

// The places in `jobs`, largest input first. Names settle ties, so the order given does not matter.
std::vector<Index> largest_first(const std::vector<Job>& jobs);

// This shard's jobs, in their order. Every node that sees the same files splits them the same way.
std::vector<Job> take_shard(std::vector<Job> jobs, Shard shard);

// Equal for two runs that split their lists alike.
std::string digest_of_list(const std::vector<Job>& jobs);

}  // namespace gpuimg
