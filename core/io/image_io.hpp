#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.hpp"
#include "core/image/image_info.hpp"
#include "core/io/files/staged_files.hpp"

namespace gpuimg {

// What a headerless file cannot say for itself. Each one given wins over a header beside the file.
struct RawOptions {
  std::optional<Extent> shape;
  std::optional<PixelType> type;
  std::optional<Index> offset;  // Bytes to skip.
  bool big_endian = false;
  std::optional<Vector3> spacing;
  std::string unit;  // Of `spacing`; empty keeps the file's.
};

struct ReadOptions {
  RawOptions raw;
  std::optional<Index> series;  // Which image of a file that has several.
  Index level = 0;              // Of a pyramid.
  bool stack = false;           // A folder of numbered slices is one volume.
  // The channels that the caller will use, if not all. A file may lack the others, which are then
  // 0.
  std::function<Range(const ImageInfo&)> wanted_channels;
  std::shared_ptr<std::atomic<Index>> bytes_read;  // Is added to, unless it is null.
};

struct WriteOptions {
  int quality = 95;               // JPEG, 1 to 100.
  bool compress = false;          // Deflate, in the formats that leave the choice.
  std::filesystem::path scratch;  // For temporary data; empty for the output's folder.
  // For a store.
  std::optional<Extent> chunks;
  int levels = 0;  // 0 for as many as a viewer needs.
  int zarr_format = 3;
  std::filesystem::path
      workshop;  // Where its files are made before they move in; empty for in place.

  std::filesystem::path scratch_for(const std::filesystem::path& output) const {
    return scratch.empty() ? output.parent_path() : scratch;
  }
};

struct CodedJpeg;

class Reader {
 public:
  virtual ~Reader() = default;
  virtual const ImageInfo& info() const = 0;
  virtual ChannelLayout layout() const = 0;
  // Fills `out`, which has info().type, layout() and all channels, with a box of one frame. Any
  // order of boxes gives the right values.
  virtual void read(const Box& box, const Pixels& out) = 0;
  // Whether a box costs only its own bytes. If not, whole rows are best read once, in file order.
  virtual bool is_random_access() const { return false; }

  // For a back end that decodes by itself; valid as long as the reader. Null for other formats
  // and other kinds of JPEG.
  virtual const CodedJpeg* coded_jpeg() { return nullptr; }
  // The library behind read(), for the report, where the values depend on it.
  virtual std::string_view codec() const { return {}; }
};

class Writer {
 public:
  virtual ~Writer() = default;
  virtual ChannelLayout layout() const = 0;
  // Each voxel comes once, in boxes of one frame. They are made of write_grain(), and unless
  // takes_any_box(), they are whole rows in file order.
  virtual void write(const Box& box, const Pixels& pixels) = 0;
  // Flushes and closes. Without it the staged files are not whole.
  virtual void finish() = 0;
  // For a store: a line "BYTES PATH" for each file that write() has made in it since the last call.
  virtual std::string take_receipt() { return {}; }

  // Whether write_jpeg_stream() may take the place of all write()s.
  virtual bool takes_jpeg_stream() const { return false; }
  // The picture as another encoder made it. The writer adds the metadata.
  virtual void write_jpeg_stream(std::span<const std::byte> /*stream*/) {}
  virtual std::string_view codec() const { return {}; }
};

// All of these throw Error without the name of `path`, which the caller adds.

// The reader may keep a copy of `warn` and call it from read(), so what that refers to must last.
std::unique_ptr<Reader> open_reader(const std::filesystem::path& path, const ReadOptions& options,
                                    const Warn& warn);

// Writes into `files`; the caller commits them after finish(). Refuses at once an image that the
// format cannot hold, such as a volume or floats in a PNG.
std::unique_ptr<Writer> create_writer(const std::filesystem::path& path, const ImageInfo& info,
                                      const WriteOptions& options, StagedFiles& files,
                                      const Warn& warn);

// `wanted` where the format of `path` holds it; else the format's smallest type that holds all its
// values; else the format's widest.
PixelType nearest_writable_type(const std::filesystem::path& path, PixelType wanted);

// The known image extension that ends the name, in lower case (".vol", ".ome.tif"), or nothing.
std::string image_extension(const std::filesystem::path& path);
// The name without its extension: "a" for "x/a.ome.tif".
std::string stem_of(const std::filesystem::path& path);
// What create_writer() would refuse at once.
void require_writable(const std::filesystem::path& path, const ImageInfo& info);

// Whether the writer for `path` puts each box in its place, in any order.
bool takes_any_box(const std::filesystem::path& path, const WriteOptions& options);

// What each box for the writer of `path` must be made of: one voxel, or for a store one shard.
Extent write_grain(const std::filesystem::path& path, const ImageInfo& info,
                   const WriteOptions& options);

// Whether `path` has a Zarr store's name, or is a folder with a store's metadata.
bool is_store(const std::filesystem::path& path);
// A folder of files, as opposed to a store, which is one image.
bool is_plain_folder(const std::filesystem::path& path);
// Throws Error for a name such as s3://a/b.
void refuse_url(const std::string& path);

bool is_writable_format(const std::filesystem::path& path);

// Every file that a writer for `path` makes: a.vol and a.vol.nhdr.
std::vector<std::filesystem::path> files_written_for(const std::filesystem::path& path);
// The other files that belong to the data set `path` and exist, such as its header. A folder's
// work list passes over them, and no output may replace them. Never throws.
std::vector<std::filesystem::path> partners_of(const std::filesystem::path& path);

// A well-known format that needs another program first.
struct UnreadFormat {
  std::string_view name, extensions, remedy;
};
// For a file whose extension is of no format that we read. Never throws.
std::optional<UnreadFormat> unread_format(const std::filesystem::path& path);

struct FormatSummary {
  std::string name;
  std::vector<std::string> extensions;
  bool writable = false;
};
std::vector<FormatSummary> list_formats();

}  // namespace gpuimg
