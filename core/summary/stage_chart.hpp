#pragma once

#include "core/summary/findings.hpp"

namespace gpuimg {

// Inline SVG: a bar for each stage, and a stacked bar for each report, in the same colours.
std::string stage_chart(const StageSeconds& seconds);
std::string run_chart(const Summary& summary, const Findings& findings);

}  // namespace gpuimg
