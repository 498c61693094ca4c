#include "core/io/volumes/vol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/io/volumes/nrrd_header.hpp"
#include "core/io/volumes/vol_headers.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// The types to suggest, the likeliest first.
constexpr std::array common_types{PixelType::f32, PixelType::u16, PixelType::u8, PixelType::f64};

fs::path vol_header_path(const fs::path& data) { return fs::path(data) += ".nhdr"; }

std::optional<StoredArray> find_header(const ReadRequest& request) {
  const auto headers = vol_header_files(request.path);
  if (headers.empty()) return read_mitsuba_header(*request.file);
  const auto& [path, read] = headers.front();
  try {
    InputFile file(path);
    return read(file);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const auto remedy = message.find(';');
    const std::string cause = fmt::format("cannot use the header {}: {}", path.filename().string(),
                                          message.substr(0, remedy));
    if (!request.options.raw.shape) {
      throw Error(
          fmt::format("{};{}, or give --shape and --raw-type", cause, message.substr(remedy + 1)));
    }
    request.warn(cause + "; going by the options alone");
    return std::nullopt;
  }
}

// The options that would read `bytes` as a cube.
std::optional<std::string> cube_that_fits(Index bytes, std::optional<PixelType> given) {
  for (const PixelType common : common_types) {
    const PixelType type = given.value_or(common);
    const Index voxels = bytes / size_of(type);
    const Index side = std::llround(std::cbrt(static_cast<double>(voxels)));
    if (side > 1 && side * side * side * size_of(type) == bytes) {
      return fmt::format("--shape {0},{0},{0} --raw-type {1}", side, name_of(type));
    }
  }
  return std::nullopt;
}

std::string remedy_for_size(const ImageInfo& info, Index bytes) {
  const Index needed = stored_bytes(info), values = needed / size_of(info.type);
  for (const PixelType type : common_types) {
    if (values * size_of(type) == bytes) return fmt::format("try --raw-type {}", name_of(type));
  }
  if (const auto cube = cube_that_fits(bytes, info.type)) return "try " + *cube;
  const Index plane = needed / info.extent.z;
  if (bytes > 0 && bytes % plane == 0) {
    return fmt::format("try --shape {},{},{}", info.extent.x, info.extent.y, bytes / plane);
  }
  if (const auto cube = cube_that_fits(bytes, std::nullopt)) return "try " + *cube;
  if (bytes < needed) return "check --shape and --raw-type, and that the file is not truncated";
  return fmt::format("check --shape and --raw-type, or skip a header with --raw-offset {}",
                     bytes - needed);
}

Error size_mismatch(const ReadRequest& request, const ImageInfo& info, Index offset) {
  std::string what =
      fmt::format("{} {},{},{} of {}", request.options.raw.shape ? "--shape" : "the header's shape",
                  info.extent.x, info.extent.y, info.extent.z, name_of(info.type));
  if (info.channels > 1) what += fmt::format(" in {} channels", info.channels);
  if (info.frames > 1) what += fmt::format(" in {} frames", info.frames);
  const Index bytes = request.file->size() - offset;
  return Error{fmt::format("{} needs {} bytes, but the file has {}{}; {}", what, stored_bytes(info),
                           bytes, offset > 0 ? fmt::format(" after the first {}", offset) : "",
                           remedy_for_size(info, bytes))};
}

Error shape_unknown(const ReadRequest& request) {
  const RawOptions& options = request.options.raw;
  const auto cube = cube_that_fits(request.file->size() - options.offset.value_or(0), options.type);
  return Error{fmt::format(
      "raw data do not tell their shape, and there is no {}; give --shape X,Y,Z and --raw-type{}",
      vol_header_path(request.path).filename().string(),
      cube ? fmt::format(" ({} would fit)", *cube) : "")};
}

}  // namespace

std::vector<fs::path> vol_also_written(const fs::path& path) { return {vol_header_path(path)}; }

std::vector<fs::path> vol_partners(const fs::path& path) {
  std::vector<fs::path> partners;
  for (const VolHeaderFile& header : vol_header_files(path)) partners.push_back(header.path);
  return partners;
}

std::unique_ptr<Reader> open_vol(const ReadRequest& request) {
  const RawOptions& options = request.options.raw;
  const std::optional<StoredArray> found = find_header(request);
  if (!found && !options.shape) throw shape_unknown(request);
  const StoredArray header = found.value_or(StoredArray{.info = {.type = PixelType::f32}});
  std::ranges::for_each(header.warnings, request.warn);

  ImageInfo info = header.info;
  info.extent = options.shape.value_or(info.extent);
  info.type = options.type.value_or(info.type);
  const Index needed = stored_bytes(info), size = request.file->size();

  RawLayout layout = RawLayout::dense(info, header.axes);
  layout.big_endian = options.big_endian || header.big_endian;
  layout.offset = options.offset.value_or(header.byte_skip < 0 ? std::max<Index>(size - needed, 0)
                                                               : header.byte_skip);
  if (layout.offset < 0 || layout.offset >= size) {
    throw Error(fmt::format("cannot skip {} bytes of a file that has {}; check --raw-offset",
                            layout.offset, size));
  }
  if (size - layout.offset != needed) throw size_mismatch(request, info, layout.offset);
  return make_raw_reader(request.file, info, layout);
}

std::unique_ptr<Writer> create_vol(const WriteRequest& request) {
  auto file = std::make_unique<OutputFile>(request.files.stage(request.path));
  const NrrdStorage storage{.dimensions = request.info.frames > 1 ? 4 : 3,
                            .data_file = request.path};
  request.files.stage_text(vol_header_path(request.path),
                           format_nrrd_header(request.info, storage));
  return make_raw_writer(std::move(file), request.info, RawLayout::dense(request.info));
}

}  // namespace gpuimg
