#include <fmt/core.h>

#include "core/io/features/text_formats.hpp"
#include "core/io/features/values.hpp"
#include "core/io/header_text.hpp"

namespace gpuimg {
namespace {

constexpr int keypoint_numbers = 4;

// The words of a text, one at a time.
class Words {
 public:
  explicit Words(std::string_view text) : text_(trim(text, header_blanks)), whole_(text) {}

  bool at_end() const { return at_ == text_.size(); }
  Index line() const { return 1 + std::count(whole_.data(), text_.data() + at_, '\n'); }

  // Empty at the end.
  std::string_view next() {
    while (!at_end() && is_blank(text_[at_])) ++at_;
    const std::size_t start = at_;
    while (!at_end() && !is_blank(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  bool at_line_end() const {
    const auto next = text_.find_first_not_of(" \t", at_);
    return next == std::string_view::npos || text_[next] == '\n';
  }

 private:
  static bool is_blank(unsigned char letter) { return letter <= ' '; }

  std::string_view text_, whole_;
  std::size_t at_ = 0;
};

struct Counts {
  Index features, length;
};

std::optional<Counts> read_counts(Words& words) {
  const Index features = parse_number<Index>(words.next()).value_or(-1);
  const Index length = parse_number<Index>(words.next()).value_or(-1);
  if (features < 0 || length < 0) return std::nullopt;
  return Counts{features, length};
}

Keypoint read_keypoint(Words& words, TextFormat format) {
  std::array<float, keypoint_numbers> numbers{};
  for (float& number : numbers) number = parse_keypoint_value(words.next());
  const auto [first, second, size, angle] = numbers;
  return checked_keypoint(format == TextFormat::lowe
                              ? Keypoint{second, first, size, -angle}
                              : Keypoint{first - 0.5F, second - 0.5F, size, angle});
}

}  // namespace

bool starts_like_feature_list(std::string_view text) {
  Words words(text);
  const auto counts = read_counts(words);
  if (!counts || !words.at_line_end()) return false;
  if (counts->length == descriptor_length) return true;
  // Other descriptors count too, so that the reader can say what is wrong with them.
  Index in_row = 0;
  while (!words.next().empty() && !words.at_line_end()) ++in_row;
  return in_row + 1 - keypoint_numbers == counts->length;
}

Features parse_feature_list(std::string_view text, TextFormat format) {
  Words words(text);
  const auto counts = read_counts(words);
  if (!counts) {
    throw Error("it does not start with the count of features and 128; give a file from sift");
  }
  check_descriptor_length(counts->length);
  Features features;
  try {
    while (!words.at_end()) {
      const Keypoint keypoint = read_keypoint(words, format);
      Descriptor descriptor;
      for (std::uint8_t& value : descriptor) value = parse_descriptor_value(words.next());
      features.keypoints.push_back(keypoint);
      features.descriptors.push_back(descriptor);
    }
  } catch (const Error& error) {
    if (!words.at_end()) throw Error(fmt::format("line {}: {}", words.line(), error.what()));
    throw cut_short(fmt::format("it ends within feature {} of {}", features.keypoints.size() + 1,
                                counts->features));
  }
  const Index found = std::ssize(features.keypoints);
  if (found < counts->features) {
    throw cut_short(fmt::format("it holds {} of {} features", found, counts->features));
  }
  if (found > counts->features) {
    throw Error(fmt::format("it holds {} features, but its first line says {}; correct that count",
                            found, counts->features));
  }
  return features;
}

}  // namespace gpuimg
