#include "core/io/files/text_file.hpp"

#include <iconv.h>

#include <cerrno>

#include "core/base/text.hpp"
#include "core/io/files/file.hpp"

namespace gpuimg {

std::string as_utf8(std::string bytes) {
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return bytes;
  std::string text(bytes.size() / 2 * 3, '\0');
  char *in = bytes.data(), *out = text.data();
  std::size_t in_left = bytes.size(), out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  // EINVAL is half a character at the end, which reading only the start of a file can leave.
  const bool failed =
      iconv(converter, &in, &in_left, &out, &out_left) == std::string::npos && errno != EINVAL;
  iconv_close(converter);
  if (failed) throw Error("its UTF-16 text cannot be decoded; save it as UTF-8");
  text.resize(text.size() - out_left);
  return text;
}

std::string read_plain_text(const std::filesystem::path& path, Index most_bytes) {
  InputFile file(path);
  std::string text = as_utf8(file.read_text(0, std::min(file.size(), most_bytes)));
  if (text.find('\0') != std::string::npos) {
    throw Error("it is not plain text; save it as CSV in UTF-8");
  }
  return plain_text(std::move(text));
}

}  // namespace gpuimg
