#pragma once

#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <functional>

namespace gpuimg {

// Apart from parallel.hpp, since oneTBB's headers are slow to compile.
template <class Values, class Less = std::less<>>
void parallel_sort(Values& values, Less less = {}) {
#ifdef __SANITIZE_THREAD__
  std::sort(values.begin(), values.end(), less);  // It cannot see the locks inside oneTBB.
#else
  tbb::parallel_sort(values.begin(), values.end(), less);
#endif
}

}  // namespace gpuimg
