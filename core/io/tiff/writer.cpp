#include <algorithm>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/io/files/deflate.hpp"
#include "core/io/raw_array.hpp"
#include "core/io/tiff/tiff.hpp"
#include "core/io/tiff/write_plan.hpp"

// A file is laid out as ImageJ's own are: the first directory, all values, the other directories.
namespace gpuimg {
namespace {

constexpr Index batch_bytes = Index{16} << 20;

// The bytes of the file that a strip of a page takes.
using StripPlace = std::function<Range(Index page, Index strip)>;

void set_strips(Directory& directory, const PageGrid& grid, Index page,
                const StripPlace& place_of) {
  std::vector<Index> offsets, sizes;
  for (Index strip = 0; strip < grid.strips; ++strip) {
    const Range place = place_of(page, strip);
    offsets.push_back(place.begin);
    sizes.push_back(place.size());
  }
  directory.set_offsets(TIFFTAG_STRIPOFFSETS, offsets);
  directory.set_offsets(TIFFTAG_STRIPBYTECOUNTS, sizes);
}

// Aligned, for readers that map the values into memory.
Index values_offset(WritePlan& plan) {
  set_strips(plan.first, plan.grid, 0, [](Index, Index) { return Range{}; });
  return round_up(std::ssize(plan.first.file_header()) + plan.first.size(), 16);
}

void write_directories(ByteSink& file, WritePlan& plan, Index values_end,
                       const StripPlace& place_of) {
  const Index pages = plan.grid.pages;
  Index offset = round_up(values_end, 2);
  const std::string header = plan.first.file_header();
  set_strips(plan.first, plan.grid, 0, place_of);
  file.write_text(0, header + plan.first.encode(std::ssize(header), pages > 1 ? offset : 0));
  std::string batch;
  for (Index page = 1; page < pages; ++page) {
    set_strips(plan.later, plan.grid, page, place_of);
    const Index here = offset + std::ssize(batch);
    const bool last = page + 1 == pages;
    batch += plan.later.encode(here, last ? 0 : here + plan.later.size());
    if (last || std::ssize(batch) >= batch_bytes / 16) {
      file.write_text(offset, batch);
      offset += std::ssize(batch);
      batch.clear();
    }
  }
}

// Every place is known beforehand, so the values are a raw array.
std::unique_ptr<Writer> make_uncompressed_writer(std::unique_ptr<ByteSink> file, WritePlan& plan,
                                                 const ImageInfo& info) {
  using enum Axis;
  const PageGrid& grid = plan.grid;
  RawLayout layout = RawLayout::dense(
      info, grid.samples > 1 ? std::vector{channel, x, y, z} : std::vector{x, y, channel, z});
  layout.offset = values_offset(plan);
  write_directories(*file, plan, layout.offset + stored_bytes(info), [&](Index page, Index strip) {
    const Index start = layout.offset + page * grid.height * grid.row_bytes;
    const Range rows = grid.rows_of(strip);
    return Range{start + rows.begin * grid.row_bytes, start + rows.end * grid.row_bytes};
  });
  return make_raw_writer(std::move(file), info, layout);
}

// Strips go by plane, then rows, then channel: the one order that any cut into blocks can give.
class DeflatingWriter final : public Writer {
 public:
  DeflatingWriter(std::unique_ptr<ByteSink> file, WritePlan plan)
      : file_(std::move(file)),
        plan_(std::move(plan)),
        bounds_{values_offset(plan_)},
        unfinished_(plan_.grid.channel_pages) {}

  ChannelLayout layout() const override {
    return plan_.grid.samples > 1 ? ChannelLayout::interleaved : ChannelLayout::planar;
  }

  void write(const Box& box, const Pixels& pixels) override {
    const PageGrid& grid = plan_.grid;
    for (Index z = 0; z < box.z.size(); ++z) {
      for (Index y = box.y.begin; y < box.y.end;) {
        const Range strip = grid.rows_of(y / grid.strip_rows);
        const Range rows{y, std::min(strip.end, box.y.end)};
        for (Index channel = 0; channel < grid.channel_pages; ++channel) {
          const std::span<const std::byte> bytes(pixels.row(channel, z, y - box.y.begin),
                                                 rows.size() * grid.row_bytes);
          if (rows == strip) {
            enqueue(bytes);
            continue;
          }
          std::vector<std::byte>& kept = unfinished_[channel];
          kept.insert(kept.end(), bytes.begin(), bytes.end());
          if (rows.end == strip.end) enqueue(finished_.emplace_back(std::exchange(kept, {})));
        }
        y = rows.end;
      }
    }
    flush();  // The queue points into `pixels`.
  }

  void finish() override {
    const PageGrid& grid = plan_.grid;
    write_directories(*file_, plan_, bounds_.back(), [&](Index page, Index strip) {
      const Index plane = page / grid.channel_pages, channel = page % grid.channel_pages;
      const Index i = (plane * grid.strips + strip) * grid.channel_pages + channel;
      return Range{bounds_.at(i), bounds_.at(i + 1)};
    });
    file_->close();
  }

 private:
  void enqueue(std::span<const std::byte> strip) {
    queue_.push_back(strip);
    queued_bytes_ += std::ssize(strip);
    if (queued_bytes_ >= batch_bytes || queue_.size() >= 4096) flush();
  }

  void flush() {
    if (queue_.empty()) return;
    std::vector<std::vector<std::byte>> streams(queue_.size());
    parallel_ranges(std::ssize(queue_), std::ssize(queue_.front()), [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) streams[i] = deflate_block(queue_[i]);
    });
    for (const auto& stream : streams) {
      file_->write(bounds_.back(), stream.data(), std::ssize(stream));
      bounds_.push_back(bounds_.back() + std::ssize(stream));
    }
    queue_.clear();
    finished_.clear();
    queued_bytes_ = 0;
  }

  std::unique_ptr<ByteSink> file_;
  WritePlan plan_;
  std::vector<Index> bounds_;  // Between the strips in the file.
  // Strips that span blocks: those of each channel still in the making, and those in the queue.
  std::vector<std::vector<std::byte>> unfinished_, finished_;
  std::vector<std::span<const std::byte>> queue_;
  Index queued_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Writer> create_tiff(const WriteRequest& request) {
  WritePlan plan = plan_tiff(request);
  auto file = std::make_unique<OutputFile>(request.files.stage(request.path));
  if (!request.options.compress)
    return make_uncompressed_writer(std::move(file), plan, request.info);
  return std::make_unique<DeflatingWriter>(std::move(file), std::move(plan));
}

}  // namespace gpuimg
