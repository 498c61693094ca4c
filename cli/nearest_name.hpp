#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

namespace gpuimg {

inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t swapped = diagonal + (letter != b[j - 1]);
      diagonal = std::exchange(row[j], std::min({swapped, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

// The first of the closest. `names` is not empty.
inline std::string nearest_name(std::string_view typed, const std::vector<std::string>& names) {
  return std::ranges::min(names, {}, [start = typed.substr(0, 64)](const std::string& name) {
    return edit_distance(start, name);
  });
}

}  // namespace gpuimg
