#include "core/io/zarr/array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <fstream>
#include <mutex>
#include <optional>

#include "core/base/parallel.hpp"
#include "core/image/visit_type.hpp"

namespace gpuimg {
namespace fs = std::filesystem;

// Where a chunk lies in its shard.
struct IndexEntry {
  std::uint64_t offset = ~std::uint64_t{0}, bytes = ~std::uint64_t{0};
  bool operator==(const IndexEntry&) const = default;
};

namespace {

PerAxis strides_of(const PerAxis& sizes, const std::vector<int>& order) {
  PerAxis strides{};
  Index stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); stride *= sizes[*axis++])
    strides[*axis] = stride;
  return strides;
}

PerAxis chunks_in_a_shard(const ZarrArray& array) {
  PerAxis counts{};
  std::ranges::transform(array.shard, array.chunk, counts.begin(), std::divides{});
  return counts;
}

// Of the file that holds the voxel at `place`.
std::string key_at(const ZarrArray& array, const PerAxis& place) {
  std::string key = array.key_prefix;
  for (const int axis : array.axes) {
    if (!key.empty()) key += array.separator;
    key += std::to_string(place[axis] / array.shard[axis]);
  }
  return key;
}

void swap_bytes(std::span<std::byte> values, Index size) {
  if (size == 2) {
    for (std::size_t i = 0; i < values.size(); i += 2) std::swap(values[i], values[i + 1]);
    return;
  }
  for (auto value = values.begin(); size > 1 && value != values.end(); value += size)
    std::reverse(value, value + size);
}

// Hands the tasks out in their order to so many lanes, each of which is one thread at a time.
void in_lanes(Index lanes, Index tasks, const std::function<void(Index lane, Index task)>& work) {
  std::atomic<Index> next = 0;
  parallel_ranges(lanes, 1 << 16, [&](Range own) {
    try {
      for (Index task = next++; task < tasks; task = next++) work(own.begin, task);
    } catch (...) {
      next = tasks;
      throw;
    }
  });
}

// Each holds a chunk twice.
Index lanes_within(Index bytes, const ZarrArray& array) {
  return std::clamp<Index>(bytes / (2 * array.chunk_bytes()), 1, thread_count());
}

}  // namespace

struct ChunkReader::Lane {
  ChunkCoder coder;
  std::string key;
  std::unique_ptr<InputFile> file;  // Null if there is none with that key.
  std::vector<IndexEntry> index;
  Range data;  // The file's bytes, less the index.

  // The values of the chunk that starts at `place`, or null.
  const std::byte* load(const ZarrArray& array, const PerAxis& place, const ByteCounter& counter) {
    const std::string wanted = key_at(array, place);
    try {
      if (key != wanted) open(array, wanted, counter);
      const Range stored = file ? find(array, place) : Range{-1, -1};
      if (stored.begin < 0) return nullptr;
      const std::span<std::byte> room = coder.room(stored.size());
      file->read(stored.begin, room.data(), stored.size());
      const std::span<std::byte> values = coder.decode(room, array.codecs);
      if (array.big_endian) swap_bytes(values, size_of(array.type));
      return values.data();
    } catch (const Error& error) {
      const std::string_view cause = error.what();
      throw Error(fmt::format(
          "the chunk {}: {}{}", (array.folder / wanted).string(), cause,
          cause.find(';') == std::string::npos ? "; copy or export the store again" : ""));
    }
  }

  void open(const ZarrArray& array, const std::string& wanted, const ByteCounter& counter) {
    key.clear();
    file.reset();
    // A link that leads nowhere, or a folder that is closed to us, is no missing chunk.
    const fs::path path = array.folder / wanted;
    if (std::error_code ignored;
        fs::symlink_status(path, ignored).type() != fs::file_type::not_found) {
      file = std::make_unique<InputFile>(path, counter);
      data = {0, file->size()};
      if (array.has_index) read_index(array);
    }
    key = wanted;
  }

  void read_index(const ZarrArray& array) {
    const Index count = product_of(chunks_in_a_shard(array));
    const Index bytes = count * Index{sizeof(IndexEntry)} + (array.index_has_checksum ? 4 : 0);
    file->require(0, bytes);
    index.resize(count + 1);
    const std::span stored = std::as_writable_bytes(std::span(index)).first(bytes);
    file->read(array.index_comes_first ? 0 : data.end - bytes, stored.data(), bytes);
    data = array.index_comes_first ? Range{bytes, data.end} : Range{0, data.end - bytes};
    if (array.index_has_checksum) without_checksum(stored);
    if (array.index_is_big_endian) swap_bytes(stored.first(count * sizeof(IndexEntry)), 8);
  }

  Range find(const ZarrArray& array, const PerAxis& place) const {
    if (!array.has_index) return data;
    const PerAxis strides = strides_of(chunks_in_a_shard(array), array.order_in_index);
    Index number = 0;
    for (const int axis : array.axes)
      number += place[axis] % array.shard[axis] / array.chunk[axis] * strides[axis];
    if (index[number] == IndexEntry{}) return {-1, -1};
    const auto offset = static_cast<Index>(index[number].offset),
               bytes = static_cast<Index>(index[number].bytes);
    if (!data.holds(offset) || bytes <= 0 || bytes > data.end - offset)
      throw Error("its index points outside its data");
    return {offset, offset + bytes};
  }
};

ChunkReader::ChunkReader(ZarrArray array, ByteCounter counter)
    : array_(std::move(array)), counter_(std::move(counter)) {}

ChunkReader::~ChunkReader() = default;

void ChunkReader::read(const Box& box, Range wanted, const Pixels& out) {
  const std::array ranges{box.x, box.y, box.z, wanted, Range{box.frame, box.frame + 1}};
  const PerAxis& chunk = array_.chunk;
  PerAxis counts{};
  for (int axis = 0; axis < 5; ++axis)
    counts[axis] = ceil_div(ranges[axis].end, chunk[axis]) - ranges[axis].begin / chunk[axis];
  constexpr Index always_allowed = Index{8} << 20;
  const Index lanes =
      std::min(lanes_within(std::max(out.bytes(), always_allowed), array_), product_of(counts));
  while (std::ssize(lanes_) < lanes) lanes_.push_back({ChunkCoder(array_.chunk_bytes())});

  in_lanes(lanes, product_of(counts), [&](Index lane, Index task) {
    PerAxis place{};
    std::array<Range, 5> part;
    for (int axis = 0; axis < 5; task /= counts[axis++]) {
      place[axis] = (ranges[axis].begin / chunk[axis] + task % counts[axis]) * chunk[axis];
      part[axis] = ranges[axis].shared_with({place[axis], place[axis] + chunk[axis]});
    }
    const std::byte* values = lanes_[lane].load(array_, place, counter_);
    const PerAxis strides =
        values != nullptr ? strides_of(chunk, array_.order_in_chunk) : PerAxis{};
    if (values == nullptr) values = array_.fill.data();
    const Index size = size_of(array_.type);
    const auto step = [&](int axis, Index at) { return (at - place[axis]) * strides[axis] * size; };
    values += step(0, part[0].begin) + step(frame_axis, box.frame);
    visit_type(array_.type, [&]<class T>(T) {
      for (Index c = part[channel_axis].begin; c < part[channel_axis].end; ++c) {
        for (Index z = part[2].begin; z < part[2].end; ++z) {
          for (Index y = part[1].begin; y < part[1].end; ++y) {
            const auto* const from = reinterpret_cast<const T*>(values + step(channel_axis, c) +
                                                                step(2, z) + step(1, y));
            auto* const to = reinterpret_cast<T*>(
                out.at(c, {part[0].begin - box.x.begin, y - box.y.begin, z - box.z.begin}));
            if (strides[0] == 1) {
              std::copy_n(from, part[0].size(), to);
            } else {
              for (Index x = 0; x < part[0].size(); ++x) to[x] = from[x * strides[0]];
            }
          }
        }
      }
    });
  });
}

struct ChunkWriter::File {
  PerAxis place{};                // Of its first voxel.
  std::vector<IndexEntry> index;  // As far as its chunks have come.
  std::unique_ptr<OutputFile> file;
  Index bytes = 0;
  Index turn = 0;  // The next chunk.
};

std::string ChunkWriter::write(const Box& box, const Pixels& pixels) {
  std::vector<File> files;
  for (Index channel = 0; channel < pixels.channels; ++channel) {
    for (const Box& own : cut(box.extent(), extent_of(array_.shard))) {
      const Offset corner = own.moved_by(box.corner()).corner();
      files.push_back({{corner.x, corner.y, corner.z, channel, box.frame}});
    }
  }
  const Index lanes = lanes_within(std::max(pixels.bytes() / 2, Index{8} << 20), array_);
  while (std::ssize(coders_) < lanes) coders_.emplace_back(array_.chunk_bytes());
  const std::size_t most_open = array_.has_index ? 32 : files.size();
  for (std::span rest(files); !rest.empty(); rest = rest.subspan(std::min(most_open, rest.size())))
    write_files(rest.first(std::min(most_open, rest.size())), box, pixels);
  std::string receipt;
  for (const File& file : files) {
    if (file.bytes > 0)
      receipt += fmt::format("{} {}/{}\n", file.bytes, array_.folder.filename().string(),
                             key_at(array_, file.place));
  }
  return receipt;
}

// A shard's chunks are appended in their order, so that its bytes repeat. The lanes take the files
// in turn, and so seldom wait for each other.
void ChunkWriter::write_files(std::span<File> files, const Box& box, const Pixels& pixels) {
  const Extent chunk = extent_of(array_.chunk), grid = extent_of(chunks_in_a_shard(array_));
  const Index size = size_of(array_.type);
  const auto encode = [&](ChunkCoder& coder, const File& file,
                          Index number) -> std::span<std::byte> {
    const Offset cell = voxel_at(number, grid);
    Box own = Box::whole(chunk).within(box);
    for (int axis = 0; axis < 3; ++axis) {
      own[axis] = own[axis]
                      .moved_by(file.place[axis] + cell[axis] * chunk[axis])
                      .shared_with({0, box[axis].size()});
      if (own[axis].size() <= 0) return {};
    }
    const std::span<std::byte> values = coder.room(array_.chunk_bytes());
    if (own.extent() != chunk) std::ranges::fill(values, std::byte{});
    for (Index z = 0; z < own.z.size(); ++z) {
      for (Index y = 0; y < own.y.size(); ++y) {
        std::memcpy(
            &values[(z * chunk.y + y) * chunk.x * size],
            pixels.at(file.place[channel_axis], {own.x.begin, own.y.begin + y, own.z.begin + z}),
            own.x.size() * size);
      }
    }
    if (values[0] == std::byte{} &&
        std::memcmp(values.data(), values.data() + 1, values.size() - 1) == 0)
      return {};
    const std::span<std::byte> stored = coder.encode(values, size);
    return array_.codecs.back() == ZarrCodec::crc32c ? with_checksum(stored) : stored;
  };

  std::mutex mutex;
  std::condition_variable changed;
  bool has_failed = false;
  const Index tasks = std::ssize(files) * grid.voxels();
  in_lanes(std::min(std::ssize(coders_), tasks), tasks, [&](Index lane, Index task) {
    File& file = files[task % files.size()];
    const Index number = task / std::ssize(files);
    std::exception_ptr failure;
    try {
      const std::span<std::byte> stored = encode(coders_[lane], file, number);
      {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return has_failed || file.turn == number; });
        if (has_failed) return;
      }
      append(file, stored);
    } catch (...) {
      failure = std::current_exception();
    }
    {
      const std::scoped_lock lock(mutex);
      has_failed |= failure != nullptr;
      ++file.turn;
    }
    changed.notify_all();
    if (failure) std::rethrow_exception(failure);
  });
}

void ChunkWriter::append(File& file, std::span<const std::byte> chunk) const {
  std::string key = key_at(array_, file.place);
  const fs::path target = array_.folder / key;
  std::ranges::replace(key, '/', '.');
  const fs::path path =
      workshop_.empty() ? target : workshop_ / (array_.folder.filename().string() + "." + key);
  if (!chunk.empty() && !file.file) {
    std::error_code error;
    fs::create_directories(target.parent_path(), error);
    if (error || !std::ofstream(path)) throw write_failure(error ? error.value() : errno);
    file.file = std::make_unique<OutputFile>(path);
  }
  file.index.push_back(chunk.empty()
                           ? IndexEntry{}
                           : IndexEntry{static_cast<std::uint64_t>(file.bytes), chunk.size()});
  if (!chunk.empty())
    file.file->write(std::exchange(file.bytes, file.bytes + std::ssize(chunk)), chunk.data(),
                     std::ssize(chunk));
  if (!file.file || std::ssize(file.index) < product_of(chunks_in_a_shard(array_))) return;
  if (array_.has_index) {
    file.index.emplace_back();  // Room for the checksum.
    const auto index =
        with_checksum(std::as_writable_bytes(std::span(file.index).first(file.index.size() - 1)));
    file.file->write(file.bytes, index.data(), std::ssize(index));
    file.bytes += std::ssize(index);
  }
  std::exchange(file.file, nullptr)->close();
  if (path != target && std::rename(path.c_str(), target.c_str()) != 0) throw write_failure(errno);
}

}  // namespace gpuimg
