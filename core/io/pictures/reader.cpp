#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/io/bit_depth.hpp"
#include "core/io/header_text.hpp"
#include "core/io/integer_bytes.hpp"
#include "core/io/pictures/module.hpp"
#include "core/io/pictures/png_chunks.hpp"
#include "core/io/pictures/spec.hpp"
#include "core/io/row_decoder.hpp"

namespace gpuimg {
namespace {

// Photographs from the web often carry the wrong extension, and viewers do not mind.
std::string plugin_for(const ReadRequest& request) {
  const std::string start = request.file->read_text(0, std::min<Index>(request.file->size(), 12));
  if (start.starts_with("\xFF\xD8\xFF")) return "jpeg";
  if (start.starts_with("\x89PNG")) return "png";
  if (start.starts_with("RIFF") && start.ends_with("WEBP")) return "webp";
  return plugin_name(request.format);
}

// How many low bits OpenImageIO adds when it stretches values to fill their type.
int stretched_bits(const OIIO::ImageInput& input, InputFile& file) {
  const OIIO::ImageSpec& spec = input.spec();
  const std::string_view format = input.format_name();
  const int type_bits = 8 * static_cast<int>(spec.format.size());
  int bits = type_bits;
  if (format == "png" && spec.nchannels <= 2) {
    constexpr Index bit_depth_offset = 24;
    bits = static_cast<unsigned char>(file.read_text(bit_depth_offset, 1).front());
  } else if (format == "jpeg2000" || format == "dpx") {
    bits = spec.get_int_attribute("oiio:BitsPerSample", type_bits);
  }
  return type_bits <= 16 && bits > 0 && bits < type_bits ? type_bits - bits : 0;
}

// OpenImageIO gives such values as unsigned ones, and does not say so.
void refuse_signed_jpeg2000(InputFile& file) {
  constexpr std::size_t depth_offset = 42;  // Of the first component, from the codestream's start.
  const std::string start = file.read_text(0, std::min<Index>(file.size(), 1 << 20));
  const std::size_t at = start.find("\xFF\x4F\xFF\x51");
  if (at != start.npos && at + depth_offset < start.size() && (start[at + depth_offset] & 0x80)) {
    throw Error("JPEG 2000 with signed values is not read; export it as TIFF");
  }
}

// OpenEXR allocates an attribute's stated length before it finds that the file is shorter.
void require_whole_exr_headers(InputFile& file) {
  constexpr Index most_before_value = 2 * 256 + 4;  // A name, a type and a length.
  const std::string start = file.read_text(0, std::min<Index>(file.size(), 8));
  if (start.size() < 8 || !start.starts_with("v/1\x01")) return;
  const bool has_parts = (start[5] & 0x10) != 0;
  // A zero byte ends a header, and a second one the headers of several parts.
  bool header_ended = false;
  for (Index offset = 8; offset < file.size();) {
    const std::string text =
        file.read_text(offset, std::min(file.size() - offset, most_before_value));
    if (text.front() == '\0') {
      if (!has_parts || std::exchange(header_ended, true)) return;
      ++offset;
      continue;
    }
    header_ended = false;
    const std::size_t type_end = text.find('\0', text.find('\0') + 1);
    if (type_end == text.npos || type_end + 5 > text.size()) break;
    const auto length = from_bytes(text.substr(type_end + 1, 4), std::endian::little);
    offset += static_cast<Index>(type_end + 5 + length);
  }
  throw damaged_file("it is truncated or damaged: an attribute of its header ends beyond the file");
}

template <class Value>
void shift_right(std::byte* data, Index bytes, int bits) {
  auto* values = reinterpret_cast<Value*>(data);
  for (Index i = 0; i < bytes / Index{sizeof(Value)}; ++i) values[i] >>= bits;
}

class PictureReader final : public Reader {
 public:
  explicit PictureReader(const ReadRequest& request)
      : path_(request.path),
        file_(request.file),
        format_name_(request.format.name),
        plugin_(plugin_for(request)) {
    if (plugin_ == "png" && request.file->read_text(0, 1) == "\x89")
      require_whole_png(*request.file);
    if (plugin_ == "jp2") refuse_signed_jpeg2000(*request.file);
    require_whole_exr_headers(*request.file);
    open();
    info_ = info_from_spec(input_->spec());
    // OpenImageIO would scale an EXR's labels to 0 to 1, to match its other channels.
    if (is_float(info_.type) &&
        std::ranges::count(input_->spec().channelformats, OIIO::TypeUInt) > 0) {
      throw Error("it mixes integer and float channels; save the two kinds as separate files");
    }
    // The Targa plug-in does not label the second channel.
    if (plugin_ == "tga" && info_.channels == 2) {
      info_.colour = ColourModel::grey_alpha;
      info_.channel_names.clear();
    }
    stretched_bits_ = stretched_bits(*input_, *request.file);
    set_bit_depth(info_, 8 * size_of(info_.type) - stretched_bits_);
    if (plugin_ == "webp" && info_.colour == ColourModel::rgba && OIIO_VERSION_MAJOR < 3) {
      request.warn("this OpenImageIO multiplies WebP's colours by alpha; PNG keeps them exactly");
    }
    if (input_->supports("multiimage") || plugin_ == "gif" || plugin_ == "webp") {
      if (input_->seek_subimage(1, 0)) request.warn("it holds several images; reading the first");
      open();
    }
  }

  const ImageInfo& info() const override { return info_; }
  ChannelLayout layout() const override { return ChannelLayout::interleaved; }

  void read(const Box& box, const Pixels& out) override {
    if (input_->spec().tile_width == 0 || box == Box::whole(info_.extent)) {
      return read_through_rows(info_, box, out,
                               [&](Range rows, std::byte* to) { decode(rows, to); });
    }
    // A tiled picture is only decoded whole.
    if (!whole_) {
      HostMemory whole = allocate_host(info_.extent.y * row_bytes());
      decode({0, info_.extent.y}, whole.get());
      whole_ = std::move(whole);
    }
    copy_pixels(Pixels::dense(whole_.get(), out.type, out.layout, info_.extent, out.channels),
                box.corner(), out);
  }

 private:
  Index row_bytes() const { return info_.extent.x * info_.channels * size_of(info_.type); }

  [[noreturn]] void fail() const {
    const std::string messages = input_->geterror();
    const std::string reason = excerpt(messages.substr(0, messages.find('\n')));
    throw damaged_file(fmt::format("it is truncated, damaged or not {}{}", format_name_,
                                   reason.empty() ? "" : " (" + reason + ")"));
  }

  void open() {
    input_ = OIIO::ImageInput::create(plugin_);
    if (!input_) {
      throw Error(fmt::format("OpenImageIO cannot read {} ({}); convert it to PNG or TIFF",
                              format_name_, excerpt(OIIO::geterror())));
    }
    OIIO::ImageSpec config, spec;
    config.attribute("oiio:UnassociatedAlpha", 1);
    config.attribute("oiio:reorient", 0);
    if (!input_->open(path_.string(), spec, config)) fail();
    input_->geterror();  // Complaints about metadata do not spoil the pixels.
    next_row_ = 0;
  }

  void decode(Range rows, std::byte* out) {
    if (rows.begin < next_row_) open();
    // OpenImageIO reads by itself, so the rows are taken to share the file evenly.
    file_->count_as_read(
        std::llround(real(file_->size()) * real(rows.end - next_row_) / real(info_.extent.y)));
    next_row_ = rows.end;
    const int top = input_->spec().y, channels = static_cast<int>(info_.channels);
    const OIIO::TypeDesc type = type_desc(info_.type);
    const bool decoded =
        rows.size() == info_.extent.y
            ? input_->read_image(0, 0, 0, channels, type, out)
            : input_->read_scanlines(0, 0, top + static_cast<int>(rows.begin),
                                     top + static_cast<int>(rows.end), 0, 0, channels, type, out);
    // Some decoders fill in what is missing, and only leave a message.
    if (!decoded || input_->has_error()) fail();
    if (stretched_bits_ == 0) return;
    const auto shift =
        size_of(info_.type) == 1 ? shift_right<std::uint8_t> : shift_right<std::uint16_t>;
    shift(out, rows.size() * row_bytes(), stretched_bits_);
  }

  std::filesystem::path path_;
  std::shared_ptr<InputFile> file_;
  std::string format_name_, plugin_;
  OIIO::ImageInput::unique_ptr input_;
  ImageInfo info_;
  int stretched_bits_ = 0;
  Index next_row_ = 0;
  HostMemory whole_;
};

}  // namespace
}  // namespace gpuimg

gpuimg::Reader* gpuimg_open_picture(const gpuimg::ReadRequest& request) {
  return new gpuimg::PictureReader(request);
}
