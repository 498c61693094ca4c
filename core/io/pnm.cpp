#include "core/io/pnm.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/files/bytes.hpp"
#include "core/io/header_text.hpp"
#include "core/io/integer_bytes.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace {

// Reads a file word by word, passing over blanks and comments.
class Scanner {
 public:
  explicit Scanner(InputFile& file) : file_(file) {}

  // Takes the one blank after the word too, which is all that parts a header from binary data.
  std::string word() {
    std::string word(1, first_letter());
    while (position_ < file_.size() && word.size() < 64) {
      const char letter = next_outside_comment();
      if (is_blank(letter)) break;
      word += letter;
    }
    return word;
  }

  template <class Number>
  Number number() {
    const std::string text = word();
    const auto value = parse_number<Number>(text);
    if (!value) {
      throw damaged_file(fmt::format("\"{}\" is not a valid number", excerpt(text)));
    }
    return *value;
  }

  char first_letter() {
    char letter = next_outside_comment();
    while (is_blank(letter)) letter = next_outside_comment();
    return letter;
  }

  char next() {
    if (position_ == buffer_start_ + std::ssize(buffer_)) {
      buffer_start_ = position_;
      buffer_ = file_.read_text(position_, std::clamp<Index>(file_.size() - position_, 1, 1 << 16));
    }
    return buffer_[position_++ - buffer_start_];
  }

  Index position() const { return position_; }

 private:
  static bool is_blank(char letter) { return std::ranges::count(header_blanks, letter) > 0; }

  char next_outside_comment() {
    char letter = next();
    if (letter != '#') return letter;
    while (letter != '\n' && letter != '\r') letter = next();
    return letter;
  }

  InputFile& file_;
  std::string buffer_;
  Index buffer_start_ = 0, position_ = 0;
};

// These give the values as a binary PGM or PPM would store them. They grow with what is really in
// the file, so a header that lies costs no memory.
std::string decode_text(Scanner& scanner, const ImageInfo& info, bool one_bit) {
  std::string values;
  const bool wide = info.type == PixelType::u16;
  for (Index i = 0; i < info.extent.voxels() * info.channels; ++i) {
    const int value = one_bit ? scanner.first_letter() - '0' : scanner.number<std::uint16_t>();
    if (value < 0 || value > (one_bit ? 1 : wide ? 65535 : 255)) {
      throw damaged_file("a value is outside the range that the header gives");
    }
    values += to_big_endian(value, wide ? 2 : 1);
  }
  return values;
}

std::string decode_bits(Scanner& scanner, Extent extent) {
  std::string values;
  for (Index y = 0; y < extent.y; ++y) {
    unsigned eight = 0;
    for (Index x = 0; x < extent.x; ++x) {
      if (x % 8 == 0) eight = static_cast<unsigned char>(scanner.next());
      values += static_cast<char>((eight >> (7 - x % 8)) & 1U);
    }
  }
  return values;
}

// Integers are big-endian. Floats are little-endian unless the header objects, bottom row first.
RawLayout layout_at(Index offset, const ImageInfo& info) {
  RawLayout layout = RawLayout::dense(info, {Axis::channel});
  layout.offset = offset;
  layout.big_endian = !is_float(info.type);
  if (is_float(info.type)) {
    layout.offset += (info.extent.y - 1) * layout.stride(Axis::y);
    layout.stride(Axis::y) *= -1;
  }
  return layout;
}

// One blank ends the header. A value may look like another, so \r\n counts only if the size proves
// it.
Index find_values(InputFile& file, Index header_end, Index bytes) {
  file.require(header_end, bytes);
  const Index spare = file.size() - header_end - bytes;
  return spare == 1 && file.read_text(header_end - 1, 2) == "\r\n" ? header_end + 1 : header_end;
}

// Blanks and a comment may follow the values, which end at `end`.
void warn_of_what_follows(const ReadRequest& request, Index end) {
  InputFile& file = *request.file;
  const Index spare = file.size() - end;
  const std::string start = file.read_text(end, std::min<Index>(spare, 256));
  const std::string_view rest = trim(start, header_blanks);
  if (rest.starts_with(file.read_text(0, 2))) {
    request.warn("it holds several images; reading the first");
  } else if (spare > std::ssize(start) || !(rest.empty() || rest.starts_with('#'))) {
    warn_of_spare_bytes(spare, request.warn);
  }
}

}  // namespace

std::unique_ptr<Reader> open_pnm(const ReadRequest& request) {
  Scanner scanner(*request.file);
  const std::string magic = scanner.word();
  const auto is_one_of = [&](std::string_view kinds) {
    return magic.size() == 2 && magic[0] == 'P' && std::ranges::count(kinds, magic[1]) > 0;
  };
  if (!is_one_of("123456fF")) {
    throw Error(fmt::format("it is not a {} picture; check the extension", request.format.name));
  }
  ImageInfo info;
  info.extent.x = scanner.number<Index>();
  info.extent.y = scanner.number<Index>();
  if (is_one_of("36F")) {
    info.channels = 3;
    info.colour = ColourModel::rgb;
  }
  bool big_endian = true;
  if (is_one_of("fF")) {
    info.type = PixelType::f32;
    big_endian = scanner.number<double>() > 0;
  } else if (is_one_of("14")) {
    info.metadata[metadata_key::min_is_white] = "1";
    info.white = 1;
  } else {
    const int most = scanner.number<std::uint16_t>();
    if (most > 255) info.type = PixelType::u16;
    if (most != 0 && most != 255 && most != 65535) info.white = most;
  }
  check_limits(info);
  if (is_one_of("1234")) {
    std::string values = is_one_of("4") ? decode_bits(scanner, info.extent)
                                        : decode_text(scanner, info, is_one_of("1"));
    warn_of_what_follows(request, scanner.position());
    return make_raw_reader(std::make_shared<MemorySource>(std::move(values)), info,
                           layout_at(0, info));
  }
  const Index offset = find_values(*request.file, scanner.position(), stored_bytes(info));
  warn_of_what_follows(request, offset + stored_bytes(info));
  RawLayout layout = layout_at(offset, info);
  layout.big_endian = big_endian;
  return make_raw_reader(request.file, info, layout);
}

std::unique_ptr<Writer> create_pnm(const WriteRequest& request) {
  const ImageInfo& info = request.info;
  const char kind = (is_float(info.type) ? "fF" : "56")[info.channels == 1 ? 0 : 1];
  const char* range = is_float(info.type) ? "-1.0" : info.type == PixelType::u8 ? "255" : "65535";
  const std::string header =
      fmt::format("P{}\n{} {}\n{}\n", kind, info.extent.x, info.extent.y, range);
  auto file = std::make_unique<OutputFile>(request.files.stage(request.path));
  file->write_text(0, header);
  return make_raw_writer(std::move(file), info, layout_at(std::ssize(header), info));
}

}  // namespace gpuimg
