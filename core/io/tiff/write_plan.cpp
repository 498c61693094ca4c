#include "core/io/tiff/write_plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/io/metadata_keys.hpp"
#include "core/io/tiff/imagej.hpp"
#include "core/io/tiff/ome_xml.hpp"
#include "core/io/tiff/tags.hpp"

namespace gpuimg {
namespace {

// Whether the file, with generous room for its directories, may outgrow 32-bit offsets.
bool needs_bigtiff(const WriteRequest& request, const PageGrid& grid) {
  const Index values = stored_bytes(request.info);
  const Index growth = request.options.compress ? values / 64 : 0;  // Noise does not deflate.
  Index text = 4096 + std::ssize(icc_profile_for(request.info)) + 128 * request.info.channels;
  text += 2 * std::ssize(metadata_of(request.info, metadata_key::imagej_luts));
  for (const std::string& name : request.info.channel_names) text += 8 * std::ssize(name);
  return values + growth + grid.pages * (512 + 64 * grid.strips) + text > Index{UINT32_MAX};
}

Directory page_directory(const WriteRequest& request, const PageGrid& grid, bool big) {
  const ImageInfo& info = request.info;
  const bool is_rgb = info.colour == ColourModel::rgb || info.colour == ColourModel::rgba;
  const auto each_sample = [&](Index value) { return std::vector<Index>(grid.samples, value); };
  Directory page(big);
  page.set(TIFFTAG_IMAGEWIDTH, TIFF_LONG, {info.extent.x});
  page.set(TIFFTAG_IMAGELENGTH, TIFF_LONG, {info.extent.y});
  page.set(TIFFTAG_ROWSPERSTRIP, TIFF_LONG, {grid.strip_rows});
  page.set(TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, {grid.samples});
  page.set(TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, each_sample(8 * size_of(info.type)));
  if (!is_unsigned(info.type)) {
    page.set(TIFFTAG_SAMPLEFORMAT, TIFF_SHORT,
             each_sample(is_float(info.type) ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_INT));
  }
  page.set(TIFFTAG_COMPRESSION, TIFF_SHORT,
           {request.options.compress ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE});
  page.set(TIFFTAG_PLANARCONFIG, TIFF_SHORT, {PLANARCONFIG_CONTIG});
  page.set(TIFFTAG_PHOTOMETRIC, TIFF_SHORT,
           {is_rgb                                               ? PHOTOMETRIC_RGB
            : info.metadata.contains(metadata_key::min_is_white) ? PHOTOMETRIC_MINISWHITE
                                                                 : PHOTOMETRIC_MINISBLACK});
  if (info.is_alpha(info.channels - 1))
    page.set(TIFFTAG_EXTRASAMPLES, TIFF_SHORT, {EXTRASAMPLE_UNASSALPHA});
  write_carried_tags(page, info);
  return page;
}

}  // namespace

PageGrid::PageGrid(const ImageInfo& info, bool compress)
    : samples(info.colour == ColourModel::none ? 1 : info.channels),
      channel_pages(info.channels / samples),
      pages(channel_pages * info.extent.z * info.frames),
      height(info.extent.y),
      row_bytes(info.extent.x * samples * size_of(info.type)),
      // Small enough that one picture keeps many cores busy deflating.
      strip_rows(std::clamp<Index>((compress ? 256 << 10 : 1 << 20) / row_bytes, 1, height)),
      strips(ceil_div(height, strip_rows)) {}

WritePlan plan_tiff(const WriteRequest& request) {
  const ImageInfo& info = request.info;
  const Geometry& geometry = info.geometry;
  const PageGrid grid(info, request.options.compress);
  if (grid.pages > max_pages) {
    throw Error(
        fmt::format("{} pages are over the limit of a million; write .nrrd or .npy", grid.pages));
  }
  const std::string extension = image_extension(request.path);
  const bool big =
      extension.ends_with(".btf") || extension == ".tf8" || needs_bigtiff(request, grid);
  const bool has_display =
      has_imagej_luts(info) || info.metadata.contains(metadata_key::imagej_ranges);
  const bool holds_display = !big && info.colour == ColourModel::none && imagej_holds(info);
  const bool plain = grid.pages == 1 && !geometry.has_spacing() && !geometry.is_moved() &&
                     imagej_calibration(info).empty() && !(has_display && holds_display);
  const bool ome = extension.starts_with(".ome.") || (!plain && (big || !imagej_holds(info)));
  if (extension.starts_with(".ome.") && !ome_holds(info.type)) {
    request.warn(
        fmt::format("OME has no type for {} values, so Bio-Formats will not open it; give --type "
                    "f32 or f64 for that",
                    name_of(info.type)));
  }

  Directory later = page_directory(request, grid, big);
  if (!ome && !plain) set_imagej_resolution(later, info);
  Directory first = later;
  std::vector<std::string> lost;
  if (ome || !plain) {
    first.set_bytes(TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII,
                    ome ? ome_description(info, lost) : imagej_description(info));
  }
  if (!ome && holds_display) {
    set_imagej_display(first, info);
  } else if (has_imagej_luts(info)) {
    lost.emplace_back("the LUTs of ImageJ");
  }
  if (const std::string_view profile = icc_profile_for(info); !profile.empty()) {
    if ((info.channels < 3) == (grid.samples < 3)) {
      first.set_bytes(TIFFTAG_ICCPROFILE, TIFF_UNDEFINED, profile);
    } else {
      lost.emplace_back("the colour profile");
    }
  }
  if (!ome && grid.channel_pages > 1 && !info.channel_names.empty()) {
    lost.emplace_back("the channel names (.ome.tif does)");
  }
  if (info.metadata.contains(metadata_key::imagej_calibration) &&
      (ome || imagej_calibration(info).empty())) {
    lost.emplace_back("the value calibration of ImageJ");
  }
  if (info.colour != ColourModel::none && info.metadata.contains(metadata_key::imagej_mode)) {
    lost.emplace_back("that its colours are channels of ImageJ (give --channel to later commands)");
  }
  if (!lost.empty())
    request.warn(fmt::format("this form of TIFF does not keep {}", fmt::join(lost, " or ")));
  return {grid, std::move(first), std::move(later)};
}

}  // namespace gpuimg
