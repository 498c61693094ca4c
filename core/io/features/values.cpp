#include "core/io/features/values.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "core/io/header_text.hpp"

namespace gpuimg {

Keypoint checked_keypoint(Keypoint keypoint) {
  auto& [x, y, size, angle, score] = keypoint;
  for (const float value : {x, y, size, angle, score}) {
    if (!std::isfinite(value)) {
      throw Error(fmt::format("a keypoint holds {}; remove that feature", value));
    }
  }
  constexpr float turn = 2 * std::numbers::pi_v<float>;
  angle = std::fmod(angle, turn);
  if (angle <= 0) angle += turn;
  if (angle >= turn) angle = 0;
  return keypoint;
}

std::uint8_t checked_descriptor_value(double value) {
  if (value >= 0 && value <= 255 && value == std::floor(value)) {
    return static_cast<std::uint8_t>(value);
  }
  throw Error(
      fmt::format("a descriptor holds {:g}; give whole numbers from 0 to 255 (512 times a unit "
                  "vector, rounded)",
                  value));
}

void check_descriptor_length(Index length) {
  if (length == descriptor_length) return;
  throw Error(fmt::format("its descriptors have {} values; give SIFT features, which have {}",
                          length, descriptor_length));
}

float parse_keypoint_value(std::string_view word) {
  if (const auto value = parse_number<float>(word)) return *value;
  throw Error(fmt::format("\"{}\" is not a number; correct it, or make the file again with sift",
                          excerpt(word)));
}

std::uint8_t parse_descriptor_value(std::string_view word) {
  if (const auto value = parse_number<std::uint8_t>(word)) return *value;
  return checked_descriptor_value(parse_keypoint_value(word));
}

Error cut_short(std::string_view cause) {
  return Error{
      fmt::format("it is cut short: {}; copy it again, or make it again with sift", cause)};
}

}  // namespace gpuimg
