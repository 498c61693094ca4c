#include "core/io/jpeg/segments.hpp"

#include "core/base/error.hpp"
#include "core/io/integer_bytes.hpp"

namespace gpuimg::jpeg {
namespace {

// Takes a segment off the front of `bytes`, unless a scan or nonsense starts there.
std::optional<Segment> take_segment(std::string_view& bytes) {
  while (bytes.starts_with("\xFF\xFF")) bytes.remove_prefix(1);  // Fill bytes.
  if (bytes.size() < 4 || bytes[0] != '\xFF') return std::nullopt;
  const int code = static_cast<unsigned char>(bytes[1]);
  const std::size_t length = from_big_endian(bytes.substr(2, 2));
  if (code == marker::sos || length < 2 || length > bytes.size() - 2) return std::nullopt;
  Segment segment{code, std::string(bytes.substr(4, length - 2))};
  bytes.remove_prefix(2 + length);
  return segment;
}

bool is_metadata(int code) {
  return code == marker::comment || (code >= marker::app0 && code <= marker::app15);
}

}  // namespace

std::string serialize(const std::vector<Segment>& segments) {
  std::string bytes;
  for (const auto& [code, data] : segments) {
    bytes += to_big_endian(0xFF00 | code, 2);
    bytes += to_big_endian(data.size() + 2, 2);
    bytes += data;
  }
  return bytes;
}

std::vector<Segment> parse_segments(std::string_view bytes) {
  std::vector<Segment> segments;
  while (auto segment = take_segment(bytes)) segments.push_back(std::move(*segment));
  return segments;
}

SplicedStream replace_metadata(std::string_view stream, std::vector<Segment> metadata) {
  std::vector<Segment> header = std::move(metadata);
  if (stream.starts_with(start_of_image)) {
    stream.remove_prefix(start_of_image.size());
    while (auto segment = take_segment(stream)) {
      if (!is_metadata(segment->marker)) header.push_back(std::move(*segment));
    }
    if (stream.starts_with("\xFF\xDA")) {
      return {std::string(start_of_image) + serialize(header), stream};
    }
  }
  throw Error("the back end's encoder made a broken JPEG; try --backend cpu");
}

}  // namespace gpuimg::jpeg
