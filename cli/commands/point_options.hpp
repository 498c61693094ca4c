#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/command.hpp"

namespace gpuimg {

// What lmax and ivote3 share.

// Returns what adds them to the batch.
std::function<void(const StepRequest&)> add_point_options(Options& options);

// A number, or nothing for "auto".
std::optional<double> parse_threshold(const std::string& text);

}  // namespace gpuimg
