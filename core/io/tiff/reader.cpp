#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/base/parallel.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/io/tiff/imagej.hpp"
#include "core/io/tiff/ome_read.hpp"
#include "core/io/tiff/ome_xml.hpp"
#include "core/io/tiff/page_decoder.hpp"
#include "core/io/tiff/shaped.hpp"
#include "core/io/tiff/tiff.hpp"

namespace gpuimg {
namespace {

// About what one thread takes on at a time.
constexpr Index piece_bytes = Index{1} << 20;

// One thread's place in the pages. It has one file open, however many the image spans.
class Cursor {
 public:
  // `tiff` may be a handle that is already open on `file`.
  Cursor(const TiffStack& stack, std::shared_ptr<InputFile> file,
         std::unique_ptr<TiffHandle> tiff = {})
      : stack_(stack), file_(std::move(file)), tiff_(std::move(tiff)) {}

  PageDecoder& decoder_for(Index page) {
    const PageAddress address = stack_.pages.at(page);
    if (decoder_ && address == address_) return *decoder_;
    decoder_.reset();
    if (!tiff_ || address.file != address_.file) {
      tiff_.reset();
      tiff_ = std::make_unique<TiffHandle>(
          address.file == 0 ? file_ : file_->open_partner(stack_.other_files[address.file - 1]));
    }
    address_ = address;
    tiff_->move_to(address.directory);
    if (page_format(*tiff_) != stack_.format) {
      throw Error("the file changed while it was read; wait for its writer to end");
    }
    return decoder_.emplace(*tiff_, stack_.channels_in_page > stack_.format.samples);
  }

 private:
  const TiffStack& stack_;
  std::shared_ptr<InputFile> file_;
  PageAddress address_;
  std::unique_ptr<TiffHandle> tiff_;
  std::optional<PageDecoder> decoder_;
};

class TiffReader final : public Reader {
 public:
  TiffReader(std::shared_ptr<InputFile> file, std::unique_ptr<TiffHandle> tiff, TiffStack stack)
      : file_(std::move(file)), stack_(std::move(stack)) {
    cursors_.push_back(std::make_unique<Cursor>(stack_, file_, std::move(tiff)));
    Index stored = 0;
    while (stack_.pages.at(stored) == PageAddress{}) ++stored;
    const Index band_rows = cursors_[0]->decoder_for(stored).rows_together();
    is_plain_ = cursors_[0]->decoder_for(stored).is_plain();
    const Index row_bytes = stack_.format.width * stack_.channels_in_page * size_of(info().type);
    piece_rows_ = round_up(ceil_div(piece_bytes, row_bytes), band_rows);
    // Each thread may hold a band, and some files have huge ones.
    most_threads_ = std::max<Index>(2 * BandCache::capacity / row_bytes / band_rows, 1);
  }

  const ImageInfo& info() const override { return stack_.info; }

  ChannelLayout layout() const override {
    return stack_.format.planar || stack_.channels_in_page == 1 ? ChannelLayout::planar
                                                                : ChannelLayout::interleaved;
  }

  bool is_random_access() const override { return is_plain_; }

  void read(const Box& box, const Pixels& out) override {
    const Index first = box.y.begin / piece_rows_,
                per_page = ceil_div(box.y.end, piece_rows_) - first;
    const Index per_plane = per_page * (out.channels / stack_.channels_in_page);
    const Index pieces = per_plane * box.z.size();
    const Index threads = std::min(
        {Index{thread_count()}, most_threads_, pieces, ceil_div(out.bytes(), piece_bytes / 8)});
    while (std::ssize(cursors_) < threads)
      cursors_.push_back(std::make_unique<Cursor>(stack_, file_));
    std::atomic<Index> next = 0;
    parallel_ranges(threads, piece_bytes, [&](Range range) {
      try {
        for (Index i = next++; i < pieces; i = next++) {
          const Index z = i / per_plane, top = (first + i % per_page) * piece_rows_;
          const Index channel = i % per_plane / per_page * stack_.channels_in_page;
          const Range rows{std::max(top, box.y.begin), std::min(top + piece_rows_, box.y.end)};
          read_piece(*cursors_[range.begin], stack_.page_of(channel, box.z.begin + z, box.frame),
                     channel, box.x, rows,
                     out.crop({z, z + 1}, {rows.begin - box.y.begin, rows.end - box.y.begin}));
        }
      } catch (...) {
        next = pieces;  // Stops the other threads.
        throw;
      }
    });
  }

 private:
  // Fills the channels of `out` that the page has, from `channel` on.
  void read_piece(Cursor& cursor, Index page, Index channel, Range columns, Range rows,
                  Pixels out) {
    const auto fill = [&](const Pixels& to) {
      if (stack_.pages[page] != PageAddress{})
        return cursor.decoder_for(page).read(columns, rows, to, cache_, page);
      for (Index plane = 0; plane < to.channels / to.step(); ++plane)
        std::memset(to.row(plane, 0, 0), 0, to.plane_bytes());
    };
    out.data = out.row(channel, 0, 0);
    if (out.step() <= stack_.channels_in_page) {
      out.channels = stack_.channels_in_page;
      return fill(out);
    }
    // Several pages, each with several samples side by side.
    Pixels own = Pixels::dense(nullptr, out.type, out.layout, out.extent, stack_.channels_in_page);
    const HostMemory memory = allocate_host(own.bytes());
    own.data = memory.get();
    fill(own);
    const Index size = size_of(out.type);
    for (Index i = 0; i < out.extent.voxels(); ++i) {
      std::memcpy(out.data + i * out.channels * size, own.data + i * own.channels * size,
                  own.channels * size);
    }
  }

  std::shared_ptr<InputFile> file_;
  TiffStack stack_;
  std::vector<std::unique_ptr<Cursor>> cursors_;
  BandCache cache_;
  bool is_plain_ = false;
  Index piece_rows_ = 1, most_threads_ = 1;
};

// MetaMorph's stacks have one directory, with a private tag that has a value for each plane.
void apply_metamorph(const TiffHandle& tiff, TiffStack& stack) {
  constexpr int uic2_tag = 33629;
  const Index planes = stack.pages.size() == 1 ? count_values(tiff, uic2_tag) : 0;
  if (planes < 2) return;
  stack.require_planes(tiff, planes, "MetaMorph");
  stack.arrange({{Axis::z, planes}});
}

// For planes that follow the first with no directories of their own.
RawLayout layout_of_planes(const TiffStack& stack, bool big_endian) {
  const PageFormat& format = stack.format;
  if (format.samples > 1 && stack.info.channels > format.samples) {
    throw Error("several colour channels behind one directory are not supported; save as OME-TIFF");
  }
  const Index size = size_of(stack.info.type), row = format.stored_row_bytes(format.width);
  const Index page = format.stored_page_bytes();
  const Index channel = format.samples == 1 ? stack.channel_step * page
                        : format.planar     ? row * format.height
                                            : size;
  return {stack.planes_offset.value(),
          big_endian,
          {size * format.step(), row, stack.z_step * page, channel, stack.frame_step * page}};
}

}  // namespace

std::unique_ptr<Reader> open_tiff(const ReadRequest& request) {
  auto handle = std::make_unique<TiffHandle>(request.file);
  TiffHandle& tiff = *handle;
  const std::string description(page_description(tiff));
  const std::vector<Page> pages = scan_pages(tiff);
  if (is_ome_xml(description)) {
    TiffStack stack = ome_stack(request, description, tiff, pages);
    return std::make_unique<TiffReader>(request.file, std::move(handle), std::move(stack));
  }
  require_series(request.options, 1);
  TiffStack stack = plain_stack(tiff, pages, request.warn);
  apply_imagej(tiff, stack, request.warn);
  // One slice's display range would not suit the volume.
  if (request.options.stack && stack.info.extent.z * stack.info.frames == 1)
    stack.info.metadata.erase(metadata_key::imagej_ranges);
  apply_shape(tiff, stack, request.warn);
  apply_metamorph(tiff, stack);
  if (stack.planes_offset) {
    return make_raw_reader(request.file, stack.info,
                           layout_of_planes(stack, TIFFIsBigEndian(tiff.get()) != 0));
  }
  return std::make_unique<TiffReader>(request.file, std::move(handle), std::move(stack));
}

}  // namespace gpuimg
