#include <fmt/core.h>

#include <charconv>
#include <cstring>
#include <string>

#include "core/io/features/text_formats.hpp"
#include "core/io/files/file.hpp"

namespace gpuimg {
namespace {

constexpr int most_float_letters = 16;
constexpr int most_row_letters = 5 * (most_float_letters + 1) + 4 * descriptor_length + 16;
constexpr Index chunk_bytes = Index{1} << 18;  // Stays in the cache until it is written.

// A separator and up to three digits, so that one store of four bytes prints any value.
struct ByteText {
  std::array<char, 4> letters{};
  int length = 0;
};

class RowPrinter {
 public:
  explicit RowPrinter(TextFormat format)
      : format_(format), separator_(format == TextFormat::csv ? ',' : ' ') {
    for (int value = 0; value < std::ssize(bytes_); ++value) {
      auto& [letters, length] = bytes_[value];
      letters[0] = separator_;
      length = static_cast<int>(std::to_chars(&letters[1], letters.end(), value).ptr - &letters[0]);
    }
  }

  // Returns the end of the row.
  char* print(const Keypoint& keypoint, const Descriptor& descriptor, char* out) const {
    out = print_keypoint(keypoint, out);
    const int per_line = format_ == TextFormat::lowe ? 20 : descriptor_length;
    for (int first = 0; first < descriptor_length; first += per_line) {
      if (format_ == TextFormat::lowe) *out++ = '\n';
      for (int i = first; i < std::min(first + per_line, descriptor_length); ++i) {
        const ByteText text = bytes_[descriptor[i]];
        std::memcpy(out, text.letters.data(), text.letters.size());
        out += text.length;
      }
    }
    *out++ = '\n';
    return out;
  }

 private:
  char* print_keypoint(const Keypoint& keypoint, char* out) const {
    const auto [x, y, size, angle, score] = keypoint;
    if (format_ == TextFormat::colmap) return print_floats({x + 0.5F, y + 0.5F, size, angle}, out);
    // 0 - angle, since -angle would print "-0".
    if (format_ == TextFormat::lowe) return print_floats({y, x, size, 0 - angle}, out);
    return print_floats({x, y, score, angle, size}, out);
  }

  char* print_floats(std::initializer_list<float> values, char* out) const {
    for (const float value : values) {
      out = std::to_chars(out, out + most_float_letters, value).ptr;
      *out++ = separator_;
    }
    return out - 1;
  }

  TextFormat format_;
  char separator_;
  std::array<ByteText, 256> bytes_;
};

std::string header_of(const Features& features, TextFormat format) {
  if (format != TextFormat::csv) {
    return fmt::format("{} {}\n", features.keypoints.size(), descriptor_length);
  }
  std::string header = "x,y,score,orientation,size";
  for (int i = 0; i < descriptor_length; ++i) header += fmt::format(",d{}", i);
  return header + '\n';
}

}  // namespace

void write_feature_text(const Features& features, TextFormat format,
                        const std::filesystem::path& path) {
  OutputFile file(path);
  file.append(header_of(features, format));
  const RowPrinter printer(format);
  std::string chunk(chunk_bytes + most_row_letters, '\0');
  for (std::size_t row = 0; row < features.keypoints.size();) {
    char* end = chunk.data();
    for (; row < features.keypoints.size() && end - chunk.data() < chunk_bytes; ++row) {
      end = printer.print(features.keypoints[row], features.descriptors[row], end);
    }
    file.append({chunk.data(), end});
  }
  file.close();
}

}  // namespace gpuimg
