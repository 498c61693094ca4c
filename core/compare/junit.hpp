#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpuimg {

enum class Verdict { agree, differ, missing, extra, unreadable };

// What `compare` says of one pair of files.
struct Case {
  std::string name;
  Verdict verdict = Verdict::agree;
  std::string detail;
  double seconds = 0;
};

void write_junit(const std::vector<Case>& cases, const std::filesystem::path& path);

}  // namespace gpuimg
