#include <OpenImageIO/filesystem.h>
#include <OpenImageIO/tiffutils.h>
#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "core/io/header_text.hpp"
#include "core/io/pictures/module.hpp"
#include "core/io/pictures/png_chunks.hpp"
#include "core/io/pictures/spec.hpp"

namespace gpuimg {
namespace {

// Takes an encoder's bytes. Not all encoders check their writes, and none expects an exception, so
// the first failure is kept for later.
class CheckedOutput final : public OIIO::Filesystem::IOProxy {
 public:
  explicit CheckedOutput(const std::filesystem::path& path)
      : IOProxy(path.string(), Write), file_(path) {}

  const char* proxytype() const override { return "gpuimg"; }
  std::size_t size() const override { return size_; }

  std::size_t write(const void* data, std::size_t count) override {
    m_pos += static_cast<Index>(pwrite(data, count, m_pos));
    return count;
  }

  std::size_t pwrite(const void* data, std::size_t count, std::int64_t offset) override {
    try {
      if (!failure_) file_.write(offset, static_cast<const std::byte*>(data), Index(count));
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
    size_ = std::max(size_, offset + count);
    return count;
  }

  // For encoders that only append.
  void insert(Index offset, std::string_view text) {
    throw_if_failed();
    const std::string rest = InputFile(filename()).read_text(offset, m_pos - offset);
    m_pos = offset;
    write(text.data(), text.size());
    write(rest.data(), rest.size());
  }

  void throw_if_failed() const {
    if (failure_) std::rethrow_exception(failure_);
  }
  void finish() { file_.close(); }

 private:
  OutputFile file_;
  std::size_t size_ = 0;
  std::exception_ptr failure_;
};

OIIO::ImageSpec spec_to_write(const WriteRequest& request, const std::string& plugin) {
  const ImageInfo& info = request.info;
  OIIO::ImageSpec spec = spec_from_info(info);
  spec.attribute("oiio:UnassociatedAlpha", 1);
  if (plugin == "webp") {
    spec.attribute("Compression", fmt::format("webp:{}", request.options.quality));
  }
  const bool has_plain_channels = info.colour == ColourModel::none && info.channels > 1;
  if (plugin == "exr") {
    // Left out, it would be the time of writing, and no two runs would give the same bytes.
    if (!spec.find_attribute("DateTime")) spec.attribute("DateTime", "");
    // OpenEXR sorts channels by name.
    for (int channel = 0; has_plain_channels && channel < spec.nchannels; ++channel) {
      spec.channelnames[channel] = fmt::format("channel{:04}", channel);
      spec.alpha_channel = -1;
    }
  } else if (has_plain_channels && info.channels != 3) {
    spec.alpha_channel = spec.nchannels - 1;
    request.warn(fmt::format("{} takes the last of {} channels for alpha; .tif keeps it a channel",
                             request.format.name, info.channels));
  }
  return spec;
}

// Empty for a picture with no EXIF.
std::string png_exif_chunk(const OIIO::ImageSpec& spec) {
  if (spec.get_int_attribute("Orientation", 1) == 1 && !spec.find_attribute("Make")) return {};
  std::vector<char> exif;
  OIIO::encode_exif(spec, exif, OIIO::endian::native);
  return make_png_chunk("eXIf", {exif.data(), exif.size()});
}

class PictureWriter final : public Writer {
 public:
  explicit PictureWriter(const WriteRequest& request)
      : format_name_(request.format.name), bytes_(request.files.stage(request.path)) {
    const std::string plugin = plugin_name(request.format);
    output_ = OIIO::ImageOutput::create(plugin);
    if (!output_ || !output_->supports("ioproxy") || !output_->set_ioproxy(&bytes_)) {
      OIIO::geterror();  // Or it is printed at exit.
      throw Error(
          fmt::format("this OpenImageIO cannot write {}; write .png or .tif", format_name_));
    }
    // No file of this name is opened, but JPEG 2000 picks its container by it.
    const std::string name = "picture" + to_lower(request.path.extension().string());
    const OIIO::ImageSpec spec = spec_to_write(request, plugin);
    check(output_->open(name, spec));
    // Older versions drop EXIF from a PNG, which lays upright photographs on their side.
    if (plugin == "png" && !output_->supports("exif")) {
      bytes_.insert(png_header_end, png_exif_chunk(spec));
    }
  }

  ChannelLayout layout() const override { return ChannelLayout::interleaved; }

  void write(const Box& box, const Pixels& pixels) override {
    check(output_->write_scanlines(static_cast<int>(box.y.begin), static_cast<int>(box.y.end), 0,
                                   type_desc(pixels.type), pixels.data));
  }

  void finish() override {
    check(output_->close());
    bytes_.finish();
  }

 private:
  void check(bool succeeded) {
    const std::string reason = output_->geterror();
    bytes_.throw_if_failed();
    if (succeeded) return;
    throw Error(
        fmt::format("cannot encode {} ({}); write .tif instead", format_name_, excerpt(reason)));
  }

  std::string format_name_;
  CheckedOutput bytes_;
  OIIO::ImageOutput::unique_ptr output_;
};

}  // namespace
}  // namespace gpuimg

gpuimg::Writer* gpuimg_create_picture(const gpuimg::WriteRequest& request) {
  return new gpuimg::PictureWriter(request);
}
