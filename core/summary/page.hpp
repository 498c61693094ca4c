#pragma once

#include "core/summary/findings.hpp"

namespace gpuimg {

// One HTML page that runs no script and loads nothing.
std::string summary_page(const Summary& summary, const Findings& findings);

}  // namespace gpuimg
