#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/image/extent.hpp"

// JPEG's container (ITU-T T.81, annex B): markers, and the segments that they start.
namespace gpuimg::jpeg {

namespace marker {
inline constexpr int sos = 0xDA, comment = 0xFE;
inline constexpr int app0 = 0xE0, app1 = 0xE1, app2 = 0xE2, app13 = 0xED, app15 = 0xEF;
}  // namespace marker

inline constexpr std::string_view start_of_image = "\xFF\xD8";
inline constexpr std::size_t max_segment_bytes = 65533;

struct Segment {
  int marker = 0;
  std::string data;  // Without the length.
};

// The segments as a file has them, and back. Parsing stops at anything else.
std::string serialize(const std::vector<Segment>& segments);
std::vector<Segment> parse_segments(std::string_view bytes);

// A whole JPEG is `head` and then `rest`, which points into the original.
struct SplicedStream {
  std::string head;
  std::string_view rest;
};
// Puts `metadata` in the place of the APPn and comment segments. Throws Error for a broken header.
SplicedStream replace_metadata(std::string_view stream, std::vector<Segment> metadata);

}  // namespace gpuimg::jpeg
