#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace gpuimg {

// Refuses, before any work, an output that is an input or that two jobs would write, under
// whatever spelling or link. Give it all inputs first.
class OutputGuard {
 public:
  // With its partner files. Returns the size of them all.
  std::int64_t add_input(const std::filesystem::path& path);
  std::int64_t add_slices(const std::vector<std::filesystem::path>& slices);
  // Throws UsageError. `source` is what it is made from, for the message.
  void add_output(const std::filesystem::path& path, const std::string& source);
  // The planes are not counted yet, so it claims every name that slice_path() may give.
  void add_sliced_output(const std::filesystem::path& path, const std::string& source);

 private:
  std::int64_t add_file(const std::filesystem::path& file);
  void refuse_input(const std::filesystem::path& file);
  std::string resolved(const std::filesystem::path& path);

  std::set<std::pair<std::uint64_t, std::uint64_t>> inputs_;  // Device and inode.
  std::unordered_map<std::string, std::string> sources_;      // By resolved output.
  std::unordered_map<std::string, std::string> folders_;      // Resolved, by spelling.
  // The sources of sliced outputs, and of others that are named like a slice, by
  // first_slice_like().
  std::unordered_map<std::string, std::string> sliced_, numbered_;
  std::unordered_set<std::string> in_stores_;  // Stores that an output lies in.
};

}  // namespace gpuimg
