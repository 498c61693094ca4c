#include "core/io/jpeg/encoder.hpp"
#include "core/io/jpeg/jpeg.hpp"
#include "core/io/jpeg/metadata.hpp"

namespace gpuimg {
namespace {

class JpegWriter final : public Writer {
 public:
  explicit JpegWriter(const WriteRequest& request)
      : file_(request.files.stage(request.path)),
        extent_(request.info.extent),
        channels_(request.info.channels),
        quality_(request.options.quality),
        metadata_(jpeg::make_metadata(request.info, request.warn)) {}

  ChannelLayout layout() const override { return ChannelLayout::interleaved; }
  std::string_view codec() const override { return "libjpeg"; }
  bool takes_jpeg_stream() const override { return true; }

  void write(const Box& box, const Pixels& pixels) override {
    if (!encoder_) {
      encoder_ = std::make_unique<jpeg::Encoder>(file_);
      encoder_->start(extent_, channels_, quality_, metadata_);
    }
    encoder_->write(pixels.data, box.y.size());
  }

  void write_jpeg_stream(std::span<const std::byte> stream) override {
    const auto [head, rest] = jpeg::replace_metadata(
        {reinterpret_cast<const char*>(stream.data()), stream.size()}, metadata_);
    file_.append(head);
    file_.append(rest);
  }

  void finish() override {
    if (encoder_) encoder_->finish();
    file_.close();
  }

 private:
  OutputFile file_;
  Extent extent_;
  Index channels_;
  int quality_;
  std::vector<jpeg::Segment> metadata_;
  std::unique_ptr<jpeg::Encoder> encoder_;  // From the first write() on.
};

}  // namespace

std::unique_ptr<Writer> create_jpeg(const WriteRequest& request) {
  return std::make_unique<JpegWriter>(request);
}

}  // namespace gpuimg
