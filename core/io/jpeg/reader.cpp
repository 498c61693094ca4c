#include <algorithm>
#include <utility>

#include "core/io/jpeg/decoder.hpp"
#include "core/io/jpeg/jpeg.hpp"
#include "core/io/jpeg/metadata.hpp"
#include "core/io/pictures.hpp"
#include "core/io/row_decoder.hpp"

namespace gpuimg {
namespace {
using jpeg::Decoder;

ImageInfo describe(const Decoder& decoder) {
  const jpeg_decompress_struct& header = decoder.header();
  ImageInfo info{.extent = {header.image_width, header.image_height},
                 .channels = header.num_components,
                 .colour = header.num_components == 3 ? ColourModel::rgb : ColourModel::none};
  const jpeg::Resolution density{static_cast<double>(header.X_density),
                                 static_cast<double>(header.Y_density), header.density_unit};
  jpeg::read_metadata(decoder.metadata_segments(), density, info);
  return info;
}

class JpegReader final : public Reader {
 public:
  JpegReader(std::shared_ptr<InputFile> file, std::unique_ptr<Decoder> decoder)
      : file_(std::move(file)),
        decoder_(std::move(decoder)),
        info_(describe(*decoder_)),
        coded_(decoder_->plain_scan()) {}

  const ImageInfo& info() const override { return info_; }
  ChannelLayout layout() const override { return ChannelLayout::interleaved; }
  std::string_view codec() const override { return "libjpeg"; }

  void read(const Box& box, const Pixels& out) override {
    read_through_rows(info_, box, out, [&](Range rows, std::byte* to) { decode(rows, to); });
  }

  const CodedJpeg* coded_jpeg() override {
    if (!coded_) return nullptr;
    if (coded_->file.empty()) {
      bytes_ = allocate_host(file_->size());
      file_->read(0, bytes_.get(), file_->size());
      coded_->file = {reinterpret_cast<const char*>(bytes_.get()),
                      static_cast<std::size_t>(file_->size())};
    }
    return &*coded_;
  }

 private:
  void decode(Range rows, std::byte* out) {
    // Taken out, so that one that has failed or finished is not used again.
    std::unique_ptr<Decoder> decoder = std::move(decoder_);
    if (!decoder || rows.begin < decoder->next_row()) {
      decoder = std::make_unique<Decoder>(*file_);
      if (!decoder->read_header() || !has_same_size(decoder->header())) {
        throw Error("the file changed while it was read; wait for its writer to end");
      }
    }
    decoder->read(rows, out);
    if (rows.end < info_.extent.y) decoder_ = std::move(decoder);
  }

  bool has_same_size(const jpeg_decompress_struct& header) const {
    return header.image_width == info_.extent.x && header.image_height == info_.extent.y &&
           header.num_components == info_.channels;
  }

  std::shared_ptr<InputFile> file_;
  std::unique_ptr<Decoder> decoder_;
  ImageInfo info_;

  std::optional<CodedJpeg> coded_;
  HostMemory bytes_;
};

}  // namespace

std::unique_ptr<Reader> open_jpeg(const ReadRequest& request) {
  InputFile& file = *request.file;
  if (file.read_text(0, std::min<Index>(file.size(), 2)) == jpeg::start_of_image) {
    auto decoder = std::make_unique<Decoder>(file);
    if (decoder->read_header())
      return std::make_unique<JpegReader>(request.file, std::move(decoder));
  }
  return open_picture(request);
}

}  // namespace gpuimg
