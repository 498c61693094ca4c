#pragma once

#include "core/summary/findings.hpp"

namespace gpuimg {

// A report in the usual schema. It also lists its runs, so that it can be merged again.
std::string merged_json(const Summary& summary, const Findings& findings);

}  // namespace gpuimg
