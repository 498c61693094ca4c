#include "core/io/volumes/mrc_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "core/io/files/file.hpp"
#include "core/io/limits.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace {

// The header as it was read, for the cell, the space group and the labels.
constexpr const char* header_key = "mrc_header";
constexpr std::int32_t imod_stamp = 1146047817, imod_signed_bytes = 1;
constexpr std::int32_t stack_groups = 400;  // Added to the space group of a stack of volumes.

struct Mode {
  std::int32_t number;
  PixelType type;
};
constexpr std::array<Mode, 5> modes{{{0, PixelType::i8},
                                     {1, PixelType::i16},
                                     {2, PixelType::f32},
                                     {6, PixelType::u16},
                                     {12, PixelType::f16}}};

MrcHeader in_byte_order(MrcHeader header, bool big_endian) {
  auto* bytes = reinterpret_cast<std::byte*>(&header);
  convert_byte_order(bytes, offsetof(MrcHeader, signature), PixelType::i32, big_endian);
  convert_byte_order(bytes + offsetof(MrcHeader, rms), 8, PixelType::i32, big_endian);
  return header;
}

// Old files have no stamp, and some a wrong one; but small numbers swapped are large.
bool is_big_endian(const MrcHeader& stored) {
  const auto magnitude = [&](bool big_endian) {
    const MrcHeader header = in_byte_order(stored, big_endian);
    Index sum = static_cast<std::uint32_t>(header.mode);
    for (const std::int32_t size : header.size) sum += static_cast<std::uint32_t>(size);
    return sum;
  };
  // mapc settles it wherever it is set, whatever the sizes.
  for (const bool big_endian : {false, true}) {
    const auto first = in_byte_order(stored, big_endian).axes[0];
    if (first >= 1 && first <= 3) return big_endian;
  }
  return magnitude(true) < magnitude(false);
}

PixelType type_of(const MrcHeader& header) {
  const auto* const mode = std::ranges::find(modes, header.mode, &Mode::number);
  if (mode == modes.end()) {
    throw Error(
        fmt::format("MRC mode {} is not read; export it in mode 0, 1, 2, 6 or 12", header.mode));
  }
  if (mode->type != PixelType::i8) return mode->type;
  // Before 2014 bytes were often unsigned, and only the maximum shows it.
  const bool is_unsigned = header.imod_stamp == imod_stamp
                               ? (header.imod_flags & imod_signed_bytes) == 0
                               : header.version / 10 != 2014 && header.min >= 0 && header.max > 127;
  return is_unsigned ? PixelType::u8 : PixelType::i8;
}

bool is_stack(const MrcHeader& header) {
  return header.space_group > stack_groups && header.space_group <= stack_groups + 230;
}

// The cell's axes, which slant in most crystals: the first along x, the second in the xy plane.
Directions cell_axes(const MrcHeader& header) {
  const auto cosine = [&](int i) {  // Exactly 0 for a right angle.
    return std::sin((90.0 - header.cell_angles.at(i)) * std::numbers::pi / 180);
  };
  const double sin_gamma = std::sqrt(1 - cosine(2) * cosine(2));
  const double y = (cosine(0) - cosine(1) * cosine(2)) / sin_gamma;
  const double z = std::sqrt(1 - cosine(1) * cosine(1) - y * y);
  if (!(z > 1e-3)) return unturned;  // Microscopes leave the angles at 0.
  return {{{1, 0, 0}, {cosine(2), sin_gamma, 0}, {cosine(1), y, z}}};
}

Geometry geometry_of(const MrcHeader& header) {
  const Directions cell = cell_axes(header);
  Geometry geometry;
  Directions directions{};
  Vector3 start{}, origin{};
  for (int axis = 0; axis < 3; ++axis) {
    const int along = header.axes.at(axis) - 1, sampling = header.sampling.at(along);
    const double step = sampling > 0 ? static_cast<double>(header.cell.at(along)) / sampling : 0;
    if (std::isnormal(step) && step > 0) geometry.spacing.at(axis) = step;
    directions.at(axis) = cell.at(along);
    const double distance = header.start.at(axis) * geometry.spacing.at(axis).value_or(1);
    for (int i = 0; i < 3; ++i) start.at(i) += distance * directions.at(axis).at(i);
    if (std::isfinite(header.origin.at(axis))) origin.at(axis) = header.origin.at(axis);
  }
  if (directions != unturned) geometry.directions = directions;
  if (origin == Vector3{}) origin = start;  // As ChimeraX has it.
  if (origin != Vector3{}) geometry.origin = origin;
  if (geometry.has_spacing()) geometry.unit = "angstrom";
  return geometry;
}

bool is_permutation(const std::array<std::int32_t, 3>& axes) {
  return std::ranges::is_permutation(axes, MrcHeader{}.axes);
}

void set_geometry(MrcHeader& header, const ImageInfo& info, const Warn& warn) {
  const auto converted = info.geometry.in_unit("angstrom");
  const Geometry geometry = converted.value_or(info.geometry);
  if (!converted && geometry.has_spacing()) {
    warn("the spacing has no known unit, and MRC takes it for angstrom; write .nrrd to keep it");
  }
  const Directions directions = geometry.directions.value_or(unturned);
  const Directions cell = cell_axes(header);
  for (int axis = 0; axis < 3; ++axis) {
    const auto* const along = std::ranges::find_if(cell, [&](const Vector3& edge) {
      return std::inner_product(edge.begin(), edge.end(), directions.at(axis).begin(), 0.0) >
             1 - 1e-9;
    });
    header.axes.at(axis) = static_cast<std::int32_t>(along - cell.begin()) + 1;
  }
  if (!is_permutation(header.axes)) {
    warn(
        "MRC cannot hold turned or mirrored axes, so the directions are lost; write .nrrd to keep "
        "them");
    header.axes = MrcHeader{}.axes;
  }
  for (int axis = 0; axis < 3; ++axis) {
    const int along = header.axes.at(axis) - 1;
    // A stack's sampling along Z counts the sections of one volume, or is 1 for pictures.
    const Index count = along < 2                 ? info.extent[axis]
                        : header.space_group == 0 ? 1
                                                  : info.extent[is_stack(header) ? 2 : axis];
    header.sampling.at(along) = static_cast<std::int32_t>(count);
    header.cell.at(along) =
        static_cast<float>(geometry.spacing.at(axis).value_or(0) * static_cast<double>(count));
    header.origin.at(axis) = static_cast<float>(geometry.origin.value_or(Vector3{}).at(axis));
  }
}

std::optional<MrcHeader> carried_header(const ImageInfo& info) {
  const std::string_view bytes = metadata_of(info, header_key);
  if (bytes.size() != sizeof(MrcHeader)) return std::nullopt;
  MrcHeader header;
  std::memcpy(static_cast<void*>(&header), bytes.data(), sizeof header);
  return header;
}

// MRC2014 allows no empty label before a used one.
void copy_labels(const MrcHeader& from, MrcHeader& to) {
  for (int i = 0; i < std::min<Index>(from.label_count, std::ssize(from.labels)); ++i) {
    const auto& label = from.labels.at(i);
    if (std::ranges::any_of(label, [](char letter) { return letter > ' '; })) {
      to.labels.at(to.label_count++) = label;
    }
  }
}

}  // namespace

MrcContent read_mrc_header(ByteSource& source) {
  MrcHeader header;
  source.read(0, reinterpret_cast<std::byte*>(&header), sizeof header);
  MrcContent content{.big_endian = is_big_endian(header)};
  header = in_byte_order(header, content.big_endian);
  if (header.axes == std::array{0, 0, 0}) header.axes = MrcHeader{}.axes;
  if (header.axes[1] == -2) header.axes[1] = 2;  // IMOD's hint to show the first row on top.
  if (!is_permutation(header.axes))
    throw damaged_file("mapc, mapr and maps are no order of 1, 2 and 3");
  if (header.extended_bytes < 0) throw damaged_file("the extended header has a negative size");
  // Before the signature came in, other things stood where the origin is now.
  if (!std::string_view(header.signature.data(), 4).starts_with("MAP")) header.origin = {};
  content.data_offset = mrc_header_bytes + header.extended_bytes;

  ImageInfo& info = content.info;
  info.type = type_of(header);
  info.extent = {header.size[0], header.size[1], header.size[2]};
  check_limits(info);
  if (is_stack(header)) {
    const Index depth = header.sampling[2];
    if (depth < 1 || info.extent.z % depth != 0) {
      throw damaged_file(
          fmt::format("{} sections are no stack of volumes of {}", info.extent.z, depth));
    }
    info.frames = info.extent.z / depth;
    info.extent.z = depth;
  }
  info.geometry = geometry_of(header);
  info.metadata[header_key].assign(reinterpret_cast<const char*>(&header), sizeof header);
  return content;
}

MrcHeader make_mrc_header(const ImageInfo& info, const Warn& warn) {
  const Index sections = info.extent.z * info.frames;
  if (sections > max_axis_voxels) throw Error("MRC cannot hold so many sections; write .nrrd");
  MrcHeader header;
  header.size = {static_cast<std::int32_t>(info.extent.x), static_cast<std::int32_t>(info.extent.y),
                 static_cast<std::int32_t>(sections)};
  header.mode = std::ranges::find(modes, info.type, &Mode::type)->number;
  header.space_group = sections > 1 ? 1 : 0;
  const std::optional<MrcHeader> old = carried_header(info);
  if (old) {
    header.space_group = std::max(old->space_group - (is_stack(*old) ? stack_groups : 0), 0);
    header.cell_angles = old->cell_angles;
    copy_labels(*old, header);
  }
  if (info.frames > 1) header.space_group = std::clamp(header.space_group, 1, 230) + stack_groups;
  // A crystal's cell is not the box that is stored, so it stays while it still describes the grid.
  if (old && geometry_of(*old) == info.geometry &&
      (old->size == header.size || (header.space_group > 1 && !is_stack(header)))) {
    header.start = old->start;
    header.sampling = old->sampling;
    header.cell = old->cell;
    header.axes = old->axes;
    header.origin = old->origin;
  } else {
    set_geometry(header, info, warn);
  }
  return header;
}

void write_mrc_header(ByteSink& sink, MrcHeader header) {
  header = in_byte_order(header, false);
  sink.write(0, reinterpret_cast<const std::byte*>(&header), sizeof header);
}

}  // namespace gpuimg
