#pragma once

#include <string_view>

#include "core/base/error.hpp"
#include "core/image/extent.hpp"
#include "core/image/features.hpp"

// What all readers of features ask of a file's numbers. These throw Error.
namespace gpuimg {

// Turns the angle into its range.
Keypoint checked_keypoint(Keypoint keypoint);
std::uint8_t checked_descriptor_value(double value);
void check_descriptor_length(Index length);

float parse_keypoint_value(std::string_view word);
std::uint8_t parse_descriptor_value(std::string_view word);

// `cause` follows "it is cut short: ".
Error cut_short(std::string_view cause);

}  // namespace gpuimg
