#include "core/batch/picture_pairs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <unordered_map>

#include "core/base/text.hpp"
#include "core/batch/find_inputs.hpp"
#include "core/io/features/feature_files.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

fs::path full_path(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).lexically_normal();
}

// A damaged feature file should be reported, and a note beside the features passed over.
bool is_meant_as_features(const fs::path& path) {
  const std::string extension = to_lower(path.extension().string());
  std::error_code ignored;
  return is_feature_format(path) &&
         (extension == ".npz" || extension == ".key" || fs::file_size(path, ignored) == 0 ||
          !image_extension(path.stem()).empty() || holds_features(path));
}

// The innermost folder that holds all inputs, or is the only one.
fs::path common_folder(const std::vector<std::string>& inputs) {
  std::string common;
  for (const std::string& input : inputs) {
    std::error_code ignored;
    const std::string path = full_path(fs::is_directory(input, ignored) ? input + "/" : input);
    if (common.empty()) common = path;
    common.erase(std::ranges::mismatch(common, path).in1, common.end());
  }
  return common.substr(0, common.rfind('/') + 1);
}

// The pictures of a set by what a list may call them.
class Names {
 public:
  explicit Names(const std::vector<Picture>& pictures) {
    for (int i = 0; i < std::ssize(pictures); ++i) exact_[pictures[i].name] = i;
    for (int i = 0; i < std::ssize(pictures); ++i) {
      const auto& [path, name] = pictures[i];
      for (const std::string& other : {name, name + fs::path(path).extension().string(), path,
                                       fs::path(name).replace_extension().string()}) {
        const auto [entry, is_new] = loose_.emplace(loosened(other), i);
        if (entry->second != i) entry->second = -1;
      }
    }
  }

  // -1 for none, or for several.
  int find(std::string_view word) const {
    if (const auto entry = exact_.find(std::string(word)); entry != exact_.end())
      return entry->second;
    const auto entry = loose_.find(loosened(trim(word, "\"',;")));
    return entry != loose_.end() ? entry->second : -1;
  }

 private:
  static std::string loosened(std::string_view name) {
    return fs::path(to_lower(replace_all(name, "\\", "/"))).lexically_normal();
  }

  std::unordered_map<std::string, int> exact_, loose_;
};

std::vector<std::string_view> words_in(std::string_view line, std::string_view separators) {
  std::vector<std::string_view> words = split(line, separators);
  std::erase_if(words, [](std::string_view word) { return trim(word, "\"").empty(); });
  return words;
}

// Every second bit, from the lowest.
int even_bits(std::uint64_t code) {
  constexpr std::array<std::uint64_t, 6> masks{0x5555555555555555, 0x3333333333333333,
                                               0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff,
                                               0x0000ffff0000ffff, 0xffffffff};
  code &= masks[0];
  for (int i = 1; i < 6; ++i) code = (code | code >> (1 << (i - 1))) & masks[i];
  return static_cast<int>(code);
}

}  // namespace

std::vector<Picture> find_pictures(const std::vector<std::string>& inputs, bool recursive,
                                   const std::vector<std::string>& other_files) {
  std::vector<fs::path> others;
  others.reserve(other_files.size());
  for (const std::string& file : other_files) others.push_back(full_path(file));
  const FoundInputs found =
      find_inputs(inputs, {.recursive = recursive, .is_input = [&](const fs::path& path) {
                             return std::ranges::count(others, full_path(path)) == 0
                                        ? is_meant_as_features(path)
                                        : holds_features(path);
                           }});
  for (const auto& [folder, error] : found.failures) {
    throw UsageError(fmt::format(
        "{}: {}", folder,
        !error.starts_with("the folder holds") ? error
        : recursive ? "it holds no feature files; make them with `gpuimg sift`"
                    : "it holds no feature files; make them with `gpuimg sift`, or add -r"));
  }
  const fs::path folder = common_folder(inputs);
  std::vector<Picture> pictures;
  for (const FoundInput& file : found.files) {
    if (!is_feature_format(file.path)) {
      throw UsageError(
          fmt::format("{}: a set is matched from feature files; make them with `gpuimg sift`, and "
                      "name those or their folder",
                      file.path));
    }
    const std::string name = full_path(file.path).lexically_relative(folder).replace_extension();
    if (std::ranges::any_of(name, [](unsigned char letter) { return letter <= ' '; })) {
      throw UsageError(
          fmt::format("{}: COLMAP's list of matches cannot hold a name with a space; rename the "
                      "photo and this file",
                      file.path));
    }
    pictures.push_back({file.path, name});
  }
  std::ranges::stable_sort(pictures, [](const Picture& a, const Picture& b) {
    return strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
  const auto is_same_file = [](const Picture& a, const Picture& b) {
    return full_path(a.path) == full_path(b.path);
  };
  pictures.erase(std::unique(pictures.begin(), pictures.end(), is_same_file), pictures.end());
  if (const auto twin = std::ranges::adjacent_find(pictures, {}, &Picture::name);
      twin != pictures.end()) {
    throw UsageError(fmt::format("{} and {} are features of one picture; leave one out",
                                 twin[0].path, twin[1].path));
  }
  if (pictures.size() < 2) {
    throw UsageError(
        fmt::format("{}: one picture has nothing to be matched with; give two or more{}",
                    pictures.at(0).path, found.from_folders && !recursive ? ", or add -r" : ""));
  }
  return pictures;
}

PairChoice PairChoice::parse(const std::string& text) {
  const std::string lower = to_lower(trim(text));
  const auto fields = split(lower, ":=");
  if (lower == "all") return {};
  const Kind kind = trim(fields[0]) == "sequence"  ? sequence
                    : trim(fields[0]) == "similar" ? similar
                                                   : listed;
  const int count = fields.size() == 2 ? parse_number<int>(trim(fields[1])).value_or(0) : 0;
  if (kind != listed && count > 0)
    return {kind, count, fmt::format("{}:{}", trim(fields[0]), count)};
  if (std::error_code ignored; fs::exists(text, ignored)) return {listed, 0, text};
  throw UsageError(
      "give all, sequence:N or similar:N with an N from 1, or a file of pairs that exists");
}

std::vector<PicturePair> parse_pair_list(std::string_view text,
                                         const std::vector<Picture>& pictures) {
  const Names names(pictures);
  const auto is_known = [&](std::string_view word) { return names.find(word) >= 0; };
  std::vector<PicturePair> pairs;
  int headings = 0;  // A title, and the columns' names.
  const auto pattern_of = [](std::string_view name) {
    std::string letters = stem_of(to_lower(name));
    std::erase_if(letters, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    return letters;
  };
  // As DJI_1 does, beside DJI_0018.JPG.
  const auto looks_like_a_name = [&](std::string_view word) {
    const std::string pattern = pattern_of(word);
    return !pattern.empty() && word.find_first_of("0123456789") != std::string::npos &&
           std::ranges::count(pictures, pattern,
                              [&](const Picture& own) { return pattern_of(own.name); }) > 0;
  };
  for (Index number = 0; const std::string_view line : split(text, "\n")) {
    ++number;
    // A name may hold a comma, but never a space.
    std::vector<std::string_view> words = words_in(line, " \t");
    if (words.size() != 2 || !std::ranges::all_of(words, is_known))
      words = words_in(line, " \t,;|");
    if (words.empty() || (trim(words[0], "\"").starts_with('#') && !is_known(words[0]))) continue;
    const bool is_heading =
        pairs.empty() && std::ranges::none_of(words, [&](std::string_view word) {
          return is_known(word) || !image_extension(trim(word, "\"'")).empty() ||
                 looks_like_a_name(word);
        });
    if (is_heading && ++headings <= 2) continue;
    if (words.size() != 2) {
      throw Error(fmt::format("line {} has {} field{}; give two names a line", number, words.size(),
                              words.size() == 1 ? "" : "s"));
    }
    if (const auto unknown = std::ranges::find_if_not(words, is_known); unknown != words.end()) {
      throw Error(fmt::format("line {}: {} is not in the set; give names such as {}", number,
                              unknown->substr(0, 200), pictures.front().name));
    }
    const int a = names.find(words[0]), b = names.find(words[1]);
    pairs.push_back({std::min(a, b), std::max(a, b)});
  }
  std::erase_if(pairs, [](PicturePair pair) { return pair[0] == pair[1]; });
  if (pairs.empty()) {
    throw Error(fmt::format("it names no pair of the set; give lines such as \"{} {}\"",
                            pictures[0].name, pictures[1].name));
  }
  return pairs;
}

std::vector<PicturePair> pairs_in_sequence(int pictures, int count) {
  std::vector<PicturePair> pairs;
  for (int a = 0; a < pictures; ++a) {
    for (int b = a + 1; b < pictures && b - a <= count; ++b) pairs.push_back({a, b});
  }
  return pairs;
}

PairOrder::PairOrder(int pictures)
    : pictures_(pictures), size_(Index{pictures} * (pictures - 1) / 2) {}

PairOrder::PairOrder(const std::vector<PicturePair>& pairs) {
  for (const auto& [a, b] : pairs) {
    std::uint64_t& code = codes_.emplace_back();
    for (int bit = 0; bit < 31; ++bit)
      code |= std::uint64_t((a >> bit & 1) << 1 | (b >> bit & 1)) << 2 * bit;
  }
  std::ranges::sort(codes_);
  codes_.erase(std::unique(codes_.begin(), codes_.end()), codes_.end());
  size_ = std::ssize(codes_);
}

PicturePair PairOrder::next() {
  for (;; ++place_) {
    const std::uint64_t code = codes_.empty() ? place_ : codes_.at(place_);
    const PicturePair pair{even_bits(code >> 1), even_bits(code)};
    if (codes_.empty() && (pair[0] >= pair[1] || pair[1] >= pictures_)) continue;
    ++place_;
    return pair;
  }
}

}  // namespace gpuimg
