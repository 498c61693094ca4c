#pragma once

#include <string>

namespace gpuimg {

enum class Verdict { agree, differ, missing, extra, unreadable };

// What `compare` says of one pair of files.
struct Case {
  std::string name;
  Verdict verdict = Verdict::agree;
  std::string detail;
  double seconds = 0;
};

}  // namespace gpuimg
