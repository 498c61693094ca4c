#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/index.hpp"

namespace gpuimg {

// One of a set, known by its features.
struct Picture {
  std::string path;  // Of the feature file.
  std::string name;  // As COLMAP knows it: from the set's folder, and without ".txt".
};

// The feature files that are named or lie in these folders, sorted by name. `other_files` are no
// inputs, even there. Throws UsageError.
std::vector<Picture> find_pictures(const std::vector<std::string>& inputs, bool recursive,
                                   const std::vector<std::string>& other_files);

using PicturePair = std::array<int, 2>;  // Their places in the set, the lower first.

// The value of --pairs.
struct PairChoice {
  enum Kind { all, sequence, similar, listed };

  Kind kind = all;
  int count = 0;
  std::string text = "all";  // For a list, its file.

  static PairChoice parse(const std::string& text);  // Throws UsageError.
};

// Two names a line. Throws Error, with the line.
std::vector<PicturePair> parse_pair_list(std::string_view text,
                                         const std::vector<Picture>& pictures);
std::vector<PicturePair> pairs_in_sequence(int pictures, int count);

// Pairs along a Z-order curve through their matrix. Any stretch of it needs few pictures, so one
// order suits every size of memory.
class PairOrder {
 public:
  explicit PairOrder(int pictures);  // All their pairs, which are never held.
  explicit PairOrder(const std::vector<PicturePair>& pairs);  // Each of these once.

  Index size() const { return size_; }
  PicturePair next();

 private:
  int pictures_ = 0;
  std::vector<std::uint64_t> codes_;
  Index size_ = 0;
  std::uint64_t place_ = 0;  // In `codes_`, or else on the curve.
};

}  // namespace gpuimg
