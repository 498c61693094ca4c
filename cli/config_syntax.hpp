#pragma once

#include <string>
#include <vector>

#include "core/base/error.hpp"

namespace gpuimg {

// Names are in lower case, with - for _ and without leading dashes.
struct ConfigEntry {
  std::string key;
  std::vector<std::string> values;  // None for a bare key; several only from a list.
  int line = 0;
};

struct ConfigSection {
  std::string name;  // Empty for what stands above the first heading.
  int line = 0;
  std::vector<ConfigEntry> entries;
};

// Knows the syntax, and no subcommand. Throws UsageError.
std::vector<ConfigSection> read_config(const std::string& path);

UsageError config_error(const std::string& path, int line, std::string_view text);

}  // namespace gpuimg
