#include "core/io/raw_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "core/base/memory.hpp"
#include "core/io/limits.hpp"

namespace gpuimg {
namespace {

// The most that is copied aside at a time, where values must be reordered.
constexpr Index window_bytes = Index{16} << 20;

constexpr std::array all_axes{Axis::x, Axis::y, Axis::z, Axis::channel, Axis::frame};

Index size_along(const ImageInfo& info, Axis axis) {
  return std::array{info.extent.x, info.extent.y, info.extent.z, info.channels, info.frames}.at(
      static_cast<std::size_t>(axis));
}

bool is_foreign_order(PixelType type, bool big_endian) {
  return size_of(type) > 1 && big_endian != (std::endian::native == std::endian::big);
}

template <class Word, class Swap>
void swap_words(std::byte* data, Index bytes, Swap swap) {
  for (std::byte* at = data; at < data + bytes; at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, at, sizeof word);
    word = swap(word);
    std::memcpy(at, &word, sizeof word);
  }
}

ChannelLayout channel_layout(const ImageInfo& info, const RawLayout& layout) {
  const bool side_by_side = info.channels > 1 &&
                            layout.stride(Axis::channel) == size_of(info.type) &&
                            layout.stride(Axis::x) == size_of(info.type) * info.channels;
  return side_by_side ? ChannelLayout::interleaved : ChannelLayout::planar;
}

Index offset_of(const Box& box, const RawLayout& layout) {
  return layout.offset + box.frame * layout.stride(Axis::frame) +
         box.z.begin * layout.stride(Axis::z) + box.y.begin * layout.stride(Axis::y) +
         box.x.begin * layout.stride(Axis::x);
}

// One axis of a block of values that is copied from a file to memory.
struct Walk {
  Index count, file_stride, memory_stride;
};
using Block = std::array<Walk, 4>;  // x, y, z and channel.

template <std::size_t value_bytes>
void scatter(const Block& block, const std::byte* from, std::byte* to) {
  const auto& [x, y, z, channel] = block;
  for (Index c = 0; c < channel.count; ++c) {
    for (Index j = 0; j < y.count; ++j) {
      for (Index k = 0; k < z.count; ++k) {
        const std::byte* in =
            from + c * channel.file_stride + j * y.file_stride + k * z.file_stride;
        std::byte* out = to + c * channel.memory_stride + j * y.memory_stride + k * z.memory_stride;
        for (Index i = 0; i < x.count; ++i) {
          std::memcpy(out + i * x.memory_stride, in + i * x.file_stride, value_bytes);
        }
      }
    }
  }
}

class RawReader final : public Reader {
 public:
  RawReader(std::shared_ptr<ByteSource> source, ImageInfo info, const RawLayout& layout)
      : source_(std::move(source)), info_(std::move(info)), layout_(layout) {}

  const ImageInfo& info() const override { return info_; }
  ChannelLayout layout() const override { return channel_layout(info_, layout_); }

  bool is_random_access() const override {
    return source_->is_random_access() && layout_.stride(Axis::x) <= info_.voxel_bytes();
  }

  void read(const Box& box, const Pixels& out) override {
    const Index voxel_bytes = out.step() * size_of(info_.type);
    if (layout_.stride(Axis::x) == voxel_bytes) {
      for_each_batch(layout_, box, out, [&](std::span<const ByteRun> runs) {
        source_->read_runs(runs);
        for (const ByteRun& run : runs)
          convert_byte_order(run.data, run.count, info_.type, layout_.big_endian);
      });
      return;
    }
    gather({{{box.x.size(), layout_.stride(Axis::x), voxel_bytes},
             {box.y.size(), layout_.stride(Axis::y), out.row_bytes()},
             {box.z.size(), layout_.stride(Axis::z), out.plane_stride},
             {info_.channels, layout_.stride(Axis::channel), out.channel_stride}}},
           offset_of(box, layout_), out.data);
  }

 private:
  void read_values(Index offset, std::byte* data, Index bytes) {
    source_->read(offset, data, bytes);
    convert_byte_order(data, bytes, info_.type, layout_.big_endian);
  }

  // For arrays whose fastest axis is not x. Halves the block along the file's slowest axis until
  // it fits the window, so the file is read forward and in large pieces.
  void gather(Block block, Index offset, std::byte* out) {
    Index span = size_of(info_.type), before = 0;
    for (const Walk& walk : block) {
      span += (walk.count - 1) * std::abs(walk.file_stride);
      before += (walk.count - 1) * std::max<Index>(-walk.file_stride, 0);
    }
    const Index wanted =
        block[0].count * block[1].count * block[2].count * block[3].count * size_of(info_.type);
    // Gaps of more than a few pages are passed over.
    if (span > window_bytes || (span > 2 * wanted && span > 1 << 14)) {
      Walk& slowest = *std::ranges::max_element(block, {}, [](const Walk& walk) {
        return walk.count > 1 ? std::abs(walk.file_stride) : 0;
      });
      const Index count = slowest.count, half = count / 2;
      slowest.count = half;
      gather(block, offset, out);
      slowest.count = count - half;
      gather(block, offset + half * slowest.file_stride, out + half * slowest.memory_stride);
      return;
    }
    if (!window_) window_ = allocate_host(std::min(window_bytes, stored_bytes(info_)));
    read_values(offset - before, window_.get(), span);
    constexpr std::array by_log_size{scatter<1>, scatter<2>, scatter<4>, scatter<8>};
    by_log_size.at(std::countr_zero(static_cast<unsigned>(size_of(info_.type))))(
        block, window_.get() + before, out);
  }

  std::shared_ptr<ByteSource> source_;
  ImageInfo info_;
  RawLayout layout_;
  HostMemory window_;
};

class RawWriter final : public Writer {
 public:
  RawWriter(std::unique_ptr<ByteSink> sink, const ImageInfo& info, const RawLayout& layout)
      : sink_(std::move(sink)), layout_(layout), channels_(channel_layout(info, layout)) {}

  ChannelLayout layout() const override { return channels_; }

  void write(const Box& box, const Pixels& pixels) override {
    for_each_batch(layout_, box, pixels, [&](std::span<const ByteRun> runs) {
      if (!is_foreign_order(pixels.type, layout_.big_endian)) return sink_->write_runs(runs);
      for (const auto& [offset, data, bytes] : runs) {
        for (Index done = 0; done < bytes; done += window_bytes) {
          window_.assign(data + done, data + std::min(bytes, done + window_bytes));
          convert_byte_order(window_.data(), std::ssize(window_), pixels.type, layout_.big_endian);
          sink_->write(offset + done, window_.data(), std::ssize(window_));
        }
      }
    });
  }

  void finish() override { sink_->close(); }

 private:
  std::unique_ptr<ByteSink> sink_;
  RawLayout layout_;
  ChannelLayout channels_;
  std::vector<std::byte> window_;
};

}  // namespace

void for_each_batch(const RawLayout& layout, const Box& box, const Pixels& pixels,
                    const std::function<void(std::span<const ByteRun>)>& move) {
  constexpr std::size_t most_runs = 1 << 15;
  const Index row_bytes = pixels.row_bytes(), first = offset_of(box, layout);
  std::vector<ByteRun> runs;
  for (Index channel = 0; channel < pixels.channels / pixels.step(); ++channel) {
    for (Index row = 0; row < pixels.extent.rows(); ++row) {
      const Index y = row % pixels.extent.y, z = row / pixels.extent.y;
      const Index offset = first + channel * layout.stride(Axis::channel) +
                           z * layout.stride(Axis::z) + y * layout.stride(Axis::y);
      std::byte* const data = pixels.row(channel, z, y);
      if (runs.empty() || offset != runs.back().offset + runs.back().count ||
          data != runs.back().data + runs.back().count) {
        if (runs.size() == most_runs) move(std::exchange(runs, {}));
        runs.push_back({offset, data, 0});
      }
      runs.back().count += row_bytes;
    }
  }
  move(runs);
}

RawLayout RawLayout::dense(const ImageInfo& info, std::vector<Axis> order) {
  check_limits(info);
  for (const Axis axis : all_axes) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  RawLayout layout;
  Index stride = size_of(info.type);
  for (const Axis axis : order) {
    layout.stride(axis) = stride;
    stride *= size_along(info, axis);
  }
  return layout;
}

void warn_of_spare_bytes(Index spare, const Warn& warn) {
  if (spare <= 0 || !warn) return;
  warn(
      fmt::format("{} bytes after the data are ignored; check the header's sizes and type", spare));
}

void require_data(const InputFile& file, Index offset, Index bytes, const Warn& warn) {
  file.require(offset, bytes);
  warn_of_spare_bytes(file.size() - offset - bytes, warn);
}

void convert_byte_order(std::byte* data, Index bytes, PixelType type, bool big_endian) {
  if (!is_foreign_order(type, big_endian)) return;
  if (size_of(type) == 2) {
    swap_words<std::uint16_t>(data, bytes, [](auto word) { return __builtin_bswap16(word); });
  } else if (size_of(type) == 4) {
    swap_words<std::uint32_t>(data, bytes, [](auto word) { return __builtin_bswap32(word); });
  } else {
    swap_words<std::uint64_t>(data, bytes, [](auto word) { return __builtin_bswap64(word); });
  }
}

std::unique_ptr<Reader> make_raw_reader(std::shared_ptr<ByteSource> source, const ImageInfo& info,
                                        const RawLayout& layout) {
  return std::make_unique<RawReader>(std::move(source), info, layout);
}

std::unique_ptr<Writer> make_raw_writer(std::unique_ptr<ByteSink> sink, const ImageInfo& info,
                                        const RawLayout& layout) {
  return std::make_unique<RawWriter>(std::move(sink), info, layout);
}

}  // namespace gpuimg
