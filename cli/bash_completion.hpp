#pragma once

#include "cli/help.hpp"

namespace gpuimg {

// A script for bash to source. It needs nothing from the bash-completion package.
std::string bash_completion(const std::vector<CommandHelp>& commands);

}  // namespace gpuimg
