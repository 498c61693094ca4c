#pragma once

#include "core/summary/summary.hpp"

namespace gpuimg {

// A report of one run, or a merged one of several. Throws Error.
Summary read_report(const std::string& path, bool keep_item_json);

}  // namespace gpuimg
