#pragma once

#include <functional>

#include "core/base/index.hpp"

namespace gpuimg {

// Calls `work` on all threads, with ranges that together cover 0 to `count`. `item_cost` is about
// the values that one item touches; small jobs stay on the calling thread.
void parallel_ranges(Index count, Index item_cost, const std::function<void(Range)>& work);

// For the rest of the process; 0 means every core that it may use, within its control group's CPU
// quota. Tight limits on processes or address space lower any number.
void limit_threads(int threads);
int thread_count();

}  // namespace gpuimg
