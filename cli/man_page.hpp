#pragma once

#include <string_view>

#include "cli/help.hpp"

namespace gpuimg {

// gpuimg(1), in roff.
std::string man_page(const std::vector<CommandHelp>& commands, std::string_view version);

}  // namespace gpuimg
