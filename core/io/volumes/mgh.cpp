#include "core/io/volumes/mgh.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/io/files/deflate.hpp"
#include "core/io/integer_bytes.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace {

// The header is big-endian: seven integers, a flag of two bytes, and then fifteen floats.
constexpr Index mgh_header_bytes = 284, mgh_flag = 28, mgh_floats = 30;
// What follows the values: TR in ms, flip angle, TE, TI and field of view, and then tagged blocks.
constexpr const char* mgh_footer = "mgh_footer";
constexpr std::array<std::pair<Index, PixelType>, 5> mgh_types{{{0, PixelType::u8},
                                                                {1, PixelType::i32},
                                                                {3, PixelType::f32},
                                                                {4, PixelType::i16},
                                                                {10, PixelType::u16}}};

std::uint32_t mgh_word(std::string_view bytes, Index offset) {
  return from_big_endian(bytes.substr(offset, 4));
}
std::string mgh_float(double value) {
  return to_big_endian(std::bit_cast<std::uint32_t>(static_cast<float>(value)), 4);
}

// The header gives the place of the voxel at half of each size.
Vector3 corner_to_centre(const Geometry& geometry, Extent extent) {
  Vector3 step{};
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < 3; ++i)
      step[i] += geometry.directions.value_or(unturned)[axis][i] *
                 geometry.spacing[axis].value_or(1) * real(extent[axis]) / 2;
  }
  return step;
}

Geometry mgh_geometry(std::string_view header, Extent extent) {
  // Without the flag, FreeSurfer takes it for coronal planes of 1 mm.
  std::array<double, 15> numbers{1, 1, 1, -1, 0, 0, 0, 0, -1, 0, 1, 0};
  const bool is_placed = static_cast<std::int16_t>(from_big_endian(header.substr(mgh_flag, 2))) > 0;
  for (Index i = 0; is_placed && i < std::ssize(numbers); ++i) {
    numbers[i] = std::bit_cast<float>(mgh_word(header, mgh_floats + 4 * i));
    if (!std::isfinite(numbers[i]) || (i < 3 && numbers[i] <= 0))
      throw damaged_file("the spacing or the place in its header is no valid number");
  }
  Geometry geometry{.unit = "mm", .world = World::ras};
  Directions directions{};
  for (int axis = 0; axis < 3; ++axis) {
    const double* const along = &numbers[3 + 3 * axis];
    const double length = std::hypot(along[0], along[1], along[2]);
    if (length == 0) throw damaged_file("an axis in its header has no direction");
    const double excess = std::abs(length - 1) < 1e-6 ? 1 : length;
    geometry.spacing[axis] = numbers[axis] * excess;
    directions[axis] = {along[0] / excess, along[1] / excess, along[2] / excess};
  }
  geometry.directions = directions;
  const Vector3 step = corner_to_centre(geometry, extent);
  geometry.origin = {numbers[12] - step[0], numbers[13] - step[1], numbers[14] - step[2]};
  return geometry;
}

RawLayout mgh_layout(const ImageInfo& info) {
  RawLayout layout = RawLayout::dense(info);
  layout.offset = mgh_header_bytes;
  layout.big_endian = true;
  return layout;
}

}  // namespace

std::unique_ptr<Reader> open_mgh(const ReadRequest& request) {
  const std::shared_ptr<InputFile>& file = request.file;
  // By content, since a file that was unpacked or packed often keeps its old name.
  const bool is_packed = file->size() > 1 && file->read_text(0, 2) == "\x1f\x8b";
  const std::string header =
      (is_packed ? make_inflating_source(file, 0, 0) : file)->read_text(0, mgh_header_bytes);
  const auto integer = [&](Index number) -> Index {
    return static_cast<std::int32_t>(mgh_word(header, 4 * number));
  };
  if (integer(0) != 1) throw Error("it is not an MGH volume of version 1; check the extension");
  const auto* const type =
      std::ranges::find(mgh_types, integer(5), &std::pair<Index, PixelType>::first);
  if (type == mgh_types.end())
    throw Error(fmt::format(
        "its values are of type {}, which is not read; save them with mri_convert -odt float",
        integer(5)));
  ImageInfo info{
      .extent = {integer(1), integer(2), integer(3)}, .frames = integer(4), .type = type->second};
  const Index end = mgh_header_bytes + stored_bytes(info),
              size = is_packed ? inflated_size(file, 0) : file->size();
  if (size < end)
    throw damaged_file(
        fmt::format("the file is truncated: it holds {} bytes, but needs {}", size, end));
  if (size - end > max_header_bytes) throw damaged_file("over 64 MiB follow its values");
  info.geometry = mgh_geometry(header, info.extent);
  const std::shared_ptr<ByteSource> source =
      is_packed ? make_inflating_source(file, 0, size) : file;
  const std::string& footer = info.metadata[mgh_footer] = source->read_text(end, size - end);
  const float ms = footer.size() >= 4 ? std::bit_cast<float>(mgh_word(footer, 0)) : 0;
  if (info.frames > 1 && std::isnormal(ms) && ms > 0) info.geometry.frame_seconds = ms / 1e3;
  return make_raw_reader(source, info, mgh_layout(info));
}

std::unique_ptr<Writer> create_mgh(const WriteRequest& request) {
  const ImageInfo& info = request.info;
  const Geometry geometry =
      info.geometry.in_unit("mm").value_or(info.geometry).in_world(World::ras);
  if (!geometry.has_spacing())
    request.warn("MGH must have a spacing, so it gets 1 mm; give --spacing if that is wrong");
  std::string header;
  const Index type =
      std::ranges::find(mgh_types, info.type, &std::pair<Index, PixelType>::second)->first;
  for (const Index number :
       {Index{1}, info.extent.x, info.extent.y, info.extent.z, info.frames, type, Index{0}})
    header += to_big_endian(number, 4);
  header += to_big_endian(1, 2);
  for (const auto& spacing : geometry.spacing) header += mgh_float(spacing.value_or(1));
  for (const Vector3& axis : geometry.directions.value_or(unturned)) {
    for (const double part : axis) header += mgh_float(part);
  }
  for (int i = 0; const double step : corner_to_centre(geometry, info.extent))
    header += mgh_float(geometry.origin.value_or(Vector3{})[i++] + step);
  header.resize(mgh_header_bytes);
  std::string footer(metadata_of(info, mgh_footer));
  footer.resize(std::max<std::size_t>(footer.size(), 20));
  if (info.frames > 1 && geometry.frame_seconds)
    footer.replace(0, 4, mgh_float(1e3 * *geometry.frame_seconds));

  const std::filesystem::path staged = request.files.stage(request.path);
  std::unique_ptr<ByteSink> sink = std::make_unique<OutputFile>(staged);
  if (image_extension(request.path).ends_with('z'))
    sink = make_deflating_sink(std::move(sink), 0, Wrapping::gzip,
                               request.options.scratch_for(staged));
  sink->write_text(0, header);
  sink->write_text(mgh_header_bytes + stored_bytes(info), footer);
  return make_raw_writer(std::move(sink), info, mgh_layout(info));
}

}  // namespace gpuimg
