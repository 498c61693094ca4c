#include "core/job/input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "core/cpu/convert_pixels.hpp"
#include "core/io/box_io.hpp"
#include "core/io/slices.hpp"
#include "core/job/channels.hpp"
#include "core/job/overlay.hpp"
#include "core/ops/lengths.hpp"

namespace gpuimg {
namespace {

Box box_in(const ImageInfo& image, const JobOptions& options) {
  const Crop& crop = options.crop;
  Box box = Box::whole(image.extent);
  for (int axis = 0; axis < 3; ++axis) {
    box[axis] = box[axis].shared_with(crop.voxels[axis]);
    if (box[axis].size() > 0) continue;
    throw Error(fmt::format("{}--crop {} lies outside its {} voxels; give {} a start below {}",
                            options.label(0), crop.text(), to_string(image.extent), "xyz"[axis],
                            image.extent[axis]));
  }
  const Range frames = crop.frames.shared_with({0, image.frames});
  if (frames.size() <= 0) {
    throw Error(fmt::format("{}--frames {} lies beyond its last frame, which is {}; count from 0",
                            options.label(0), Crop::text_of(crop.frames), image.frames - 1));
  }
  box.frame = frames.begin;
  box.frames = frames.size();
  return box;
}

// To a tenth of a voxel, as far as their headers say.
bool lie_alike(const ImageInfo& mask, const ImageInfo& scan) {
  const auto map = map_between(mask.geometry, scan.geometry);
  double furthest = 0;
  for (int corner = 0; map && corner < 8; ++corner) {
    Vector3 voxel{};
    for (int axis = 0; axis < 3; ++axis)
      voxel[axis] = real((corner >> axis & 1) * (mask.extent[axis] - 1));
    for (int axis = 0; axis < 3; ++axis)
      furthest = std::max(furthest, std::abs((*map)(voxel)[axis] - voxel[axis]));
  }
  return furthest <= 0.1;
}

// A photo's mask may have been drawn at another size.
bool has_proportions_of(Extent mask, Extent image) {
  return std::abs(mask.x * image.y - mask.y * image.x) <= std::max(image.x, image.y);
}

// Alpha does not count, but a paint program may have put the mask there.
void warn_of_mask_in_alpha(Reader& reader, const Warn& warn) {
  const ImageInfo& mask = reader.info();
  if (!mask.is_alpha(mask.channels - 1)) return;
  std::array<std::array<bool, 2>, 2> has_seen{};  // In colour and in alpha: 0, and more.
  MemoryPool memory(0);
  std::vector<double> row(mask.extent.x), brightest;
  for_each_slab(mask, Index{8} << 20, 1, [&](const Box& slab) {
    const PixelBuffer held = read_box(reader, slab, memory);
    for (Index i = 0; i < slab.extent().rows(); ++i) {
      brightest.assign(row.size(), 0);
      for (Index channel = 0; channel < mask.channels; ++channel) {
        read_row(held.pixels, channel, i / slab.y.size(), i % slab.y.size(), row.data());
        for (std::size_t x = 0; x < row.size() && !mask.is_alpha(channel); ++x)
          brightest[x] = std::max(brightest[x], row[x]);
      }
      for (std::size_t x = 0; x < row.size(); ++x)
        has_seen[0][brightest[x] > 0 ? 1 : 0] = has_seen[1][row[x] > 0 ? 1 : 0] = true;
    }
  });
  const auto& [colour, alpha] = has_seen;
  if (colour[0] == colour[1] || !alpha[0]) return;
  warn(
      fmt::format("its colour masks {}, and its alpha does not count; paint black what is to be "
                  "left out, and the rest white",
                  colour[0] ? "everything" : "nothing"));
}

// A plain crop where the step's voxels are some of the file's.
std::unique_ptr<Reader> onto_grid(std::unique_ptr<Reader> mask, const StepGrid& grid) {
  const Extent whole = mask->info().extent, file = grid.file.extent;
  Extent extent = grid.step.image.extent;
  VoxelMap map = VoxelMap::coarse({real(whole.x) / real(file.x), real(whole.y) / real(file.y), 1})
                     .after(grid.to_file);
  if (whole.z < file.z) std::tie(extent.z, map.origin[2], map.steps[2][2]) = std::tuple(1, 0, 1);
  const Offset corner = rounded(map.origin);
  const Box box = Box::whole(extent).moved_by(corner);
  if (map == VoxelMap::shift(corner) && box == with_halo(box, {}, whole))
    return crop(std::move(mask), box);
  return sample_nearest(std::move(mask), extent, map);
}

std::unique_ptr<Reader> placed_mask(std::unique_ptr<Reader> reader, const std::string& input,
                                    const StepGrid& grid, const Warn& warn) {
  const ImageInfo &mask = reader->info(), &file = grid.file;
  if (grid.suits(mask, file.extent) && lie_alike(mask, file))
    return onto_grid(std::move(reader), grid);
  if (grid.suits(mask, grid.step.image.extent) && lie_alike(mask, grid.step.image)) return reader;
  const VoxelMap map = place_overlay(file, mask, input, warn);
  const Vector3 middle =
      VoxelMap::coarse({real(file.extent.x), real(file.extent.y), real(file.extent.z)}).origin;
  const auto is_off = [&](int axis) {
    return std::abs(map(middle)[axis] - middle[axis]) > 0.1 * real(file.extent[axis]);
  };
  if (mask.extent == file.extent && (is_off(0) || is_off(1) || is_off(2))) {
    warn(
        fmt::format("it has the size of {}, but its header puts it elsewhere; check that it has "
                    "not lost its header",
                    input));
  } else if (mask.extent.z == 1 && file.extent.z > 1 && !grid.step.per_plane) {
    warn(fmt::format(
        "it is one plane, which was taken for all planes of {}; check that it is the right file",
        input));
  } else if (mask.extent != file.extent &&
             !(mask.geometry.has_spacing() && file.geometry.has_spacing())) {
    warn(
        fmt::format("it is {} voxels, but {} is {}, and one has no spacing, so both were taken to "
                    "cover the same field of view",
                    to_string(mask.extent), input, to_string(file.extent)));
  }
  return sample_nearest(std::move(reader), grid.step.image.extent, map.after(grid.to_file),
                        Beyond::zero);
}

std::unique_ptr<Reader> scaled_mask(std::unique_ptr<Reader> reader, const std::string& input,
                                    const StepGrid& grid, const Warn& warn) {
  const ImageInfo& mask = reader->info();
  const Extent file = grid.file.extent, own = grid.step.image.extent;
  warn_of_mask_in_alpha(*reader, warn);
  if (grid.suits(mask, file)) return onto_grid(std::move(reader), grid);
  if (grid.suits(mask, own)) return reader;
  if (grid.suits(mask, grid.given)) {
    const VoxelMap map =
        VoxelMap::coarse({real(grid.given.x) / real(own.x), real(grid.given.y) / real(own.y), 1});
    return onto_grid(std::move(reader), {{.extent = grid.given}, map, grid.step});
  }
  if ((mask.extent.z == 1 || mask.extent.z == file.z) && has_proportions_of(mask.extent, file))
    return onto_grid(std::move(reader), grid);
  throw Error(fmt::format(
      "the mask is {}, but {} is {}; {}", to_string(mask.extent), input, to_string(file),
      has_proportions_of({mask.extent.y, mask.extent.x}, file)
          ? "it is turned, as viewers turn a photo by its EXIF orientation, so turn it back"
          : "give a mask of the same proportions"));
}

}  // namespace

Input::Input(const Job& job, const JobOptions& options, const Warn& warn) {
  ReadOptions reading = options.read;
  reading.wanted_channels = [&options](const ImageInfo& image) {
    return pick_channels(image, options.measures ? "" : options.channel);
  };
  reading.bytes_read = bytes_read;
  reader = open_input(job.input, job.slices, reading, warn);
  file = reader->info();
  box = box_in(file, options);
  reader = crop(std::move(reader), box);
  channels = pick_channels(file, options.channel);
}

std::unique_ptr<Reader> open_mask(const std::string& path, const std::string& input,
                                  const StepGrid& grid, const ReadOptions& options, bool is_placed,
                                  const Warn& warn) {
  return blaming(path, [&] {
    const Warn naming = [path, warn](const std::string& text) { warn(path + ": " + text); };
    auto reader = open_reader(path, {.stack = options.stack}, naming);
    const ImageInfo& mask = reader->info();
    if (mask.frames > 1 || (mask.channels > 1 && mask.colour == ColourModel::none))
      throw Error("it has several frames or channels; give one with a single image");
    // --spacing has changed the input's header, and not the mask's.
    if (options.raw.spacing && grid.suits(mask, grid.file.extent) && is_placed)
      return onto_grid(std::move(reader), grid);
    return (is_placed ? placed_mask : scaled_mask)(std::move(reader), input, grid, naming);
  });
}

}  // namespace gpuimg
