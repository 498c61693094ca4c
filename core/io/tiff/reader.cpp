#include "core/io/tiff/page_decoder.hpp"
#include "core/io/tiff/stack.hpp"
#include "core/io/tiff/tiff.hpp"

namespace gpuimg {
namespace {

class TiffReader final : public Reader {
 public:
  // "m": no memory map, which would turn a file that shrinks into a crash.
  explicit TiffReader(const ReadRequest& request)
      : file_(request.file),
        tiff_(file_->descriptor(), "rm"),
        stack_(scan_pages(tiff_, *file_, request.warn)) {
    move_to(stack_.directories.front());
    format_ = page_format(tiff_);
  }

  const ImageInfo& info() const override { return stack_.info; }

  ChannelLayout layout() const override {
    return format_.planar || stack_.channels_in_page == 1 ? ChannelLayout::planar
                                                          : ChannelLayout::interleaved;
  }

  void read(const Slab& slab, const Pixels& out) override {
    Pixels page = out.crop({0, 1}, {0, slab.y.size()});
    page.channels = stack_.channels_in_page;
    for (Index z = slab.z.begin; z < slab.z.end; ++z) {
      for (Index channel = 0; channel < out.channels; channel += page.channels) {
        move_to(stack_.directory_of(channel, z, slab.frame));
        if (!decoder_) decoder_.emplace(tiff_, *file_, page.channels > format_.samples);
        page.data = out.row(channel, z - slab.z.begin, 0);
        decoder_->read(slab.y, page);
      }
    }
  }

 private:
  // By offset, since going to a page by its number walks the file from the start.
  void move_to(std::uint64_t directory) {
    if (TIFFCurrentDirOffset(tiff_.get()) == directory) return;
    decoder_.reset();
    tiff_.check(TIFFSetSubDirectory(tiff_.get(), directory) == 1);
  }

  std::shared_ptr<InputFile> file_;
  TiffHandle tiff_;
  TiffStack stack_;
  PageFormat format_;
  std::optional<PageDecoder> decoder_;
};

}  // namespace

std::unique_ptr<Reader> open_tiff(const ReadRequest& request) {
  const std::string start = request.file->read_text(0, std::min<Index>(request.file->size(), 2));
  if (start != "II" && start != "MM") throw Error("it is not a TIFF; check the extension");
  return std::make_unique<TiffReader>(request);
}

}  // namespace gpuimg
