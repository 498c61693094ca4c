#include "cli/shared_options.hpp"

#include <cmath>

#include "cli/log.hpp"
#include "core/base/text.hpp"
#include "core/ops/lengths.hpp"

namespace gpuimg {
namespace {

// One number for all axes, or one each. With two, z is `missing_z`.
template <class Number>
std::array<Number, 3> parse_per_axis(const std::string& text, Number missing_z,
                                     const char* remedy) {
  const auto fields = split(text, ",xX");
  if (fields.size() > 3) throw UsageError(remedy);
  std::array<Number, 3> values{0, 0, missing_z};
  for (std::size_t axis = 0; axis < fields.size(); ++axis) {
    const auto value = parse_number<Number>(trim(fields[axis]));
    if (!value || !(*value > 0) || !std::isfinite(*value)) throw UsageError(remedy);
    values[axis] = *value;
  }
  if (fields.size() == 1) values.fill(values[0]);
  return values;
}

Index parse_bytes(const std::string& text) {
  const std::string lower = to_lower(trim(text));
  const auto digits = std::min(lower.find_first_of("kmgtb "), lower.size());
  const auto number = parse_number<double>(std::string_view(lower).substr(0, digits));
  const std::string_view unit = trim(std::string_view(lower).substr(digits));
  double bytes = number.value_or(0);
  bool known = unit.empty() || unit == "b";
  for (int power = 1; const std::string prefix : {"k", "m", "g", "t"}) {
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") {
      bytes = std::ldexp(bytes, 10 * power);
      known = true;
    }
    ++power;
  }
  if (!known || !(bytes >= 1 && bytes <= 0x1p60))
    throw UsageError("give a size such as 512M or 2G");
  return static_cast<Index>(bytes);
}

}  // namespace

void add_read_options(Options& options, ReadOptions& read) {
  RawOptions& raw = read.raw;
  options.flag("--stack", read.stack,
               "Numbered slices, in a folder or named one by one, are one volume; an output folder "
               "gets slices");
  options.parsed(
      "--series", "N",
      [&read](const std::string& text) {
        read.series = parse_number<Index>(text);
        if (read.series.value_or(-1) < 0) throw UsageError("give a number, counted from 0");
      },
      "Which image of a file with several, such as OME-TIFF positions or a plate's fields "
      "(default: 0)");
  options.parsed(
      "--level", "N",
      [&read](const std::string& text) {
        read.level = parse_number<int>(text).value_or(-1);
        if (read.level < 0) throw UsageError("give a number, counted from 0");
      },
      "Which level of a store's pyramid (default: 0, the finest)");
  options.group("Raw input (.vol, .raw)");
  options.parsed(
      "--shape", "X,Y[,Z]",
      [&raw](const std::string& text) {
        const auto [x, y, z] =
            parse_per_axis<Index>(text, 1, "give positive whole numbers, such as 512,512,64");
        raw.shape = Extent{x, y, z};
      },
      "Size in voxels, x fastest (default: from a header beside the file)");
  options.choice("--raw-type", raw.type, pixel_type_names, "Stored type (default: f32)");
  options.parsed(
      "--raw-offset", "N",
      [&raw](const std::string& text) {
        raw.offset = parse_number<Index>(text);
        if (raw.offset.value_or(-1) < 0) throw UsageError("give a number of bytes, such as 512");
      },
      "Bytes to skip (default: 0)");
  options.flag("--big-endian", raw.big_endian, "The most significant byte comes first");
  options.parsed(
      "--spacing", "X,Y,Z",
      [&raw](const std::string& text) {
        const auto unit = text.find_last_of("0123456789.") + 1;
        raw.spacing = parse_per_axis<double>(
            text.substr(0, unit), 1, "give positive numbers, such as 0.5,0.5,2 or 0.5,0.5,2um");
        raw.unit = Lengths::parse("1" + text.substr(unit)).unit;
      },
      "Voxel size, perhaps with a unit (0.5,0.5,2um); replaces that of any input (default: the "
      "file's)");
}

void add_store_options(Options& options, WriteOptions& write) {
  options.group("OME-Zarr output (.zarr)");
  options.parsed(
      "--chunks", "X,Y[,Z]",
      [&write](const std::string& text) {
        const auto [x, y, z] =
            parse_per_axis<int>(text, 1, "give positive whole numbers, such as 128,128,32");
        write.chunks = Extent{x, y, z};
      },
      "Voxels in a chunk (default: 128,128,32; for a picture 512,512)");
  options.integer("--levels", write.levels, 1, 32,
                  "Levels of the pyramid, with the finest (default: until no side is over 256)");
  options.integer("--zarr-format", write.zarr_format, 2, 3,
                  "3 is OME-Zarr 0.5, in shards; 2 is 0.4, for older viewers");
}

void add_memory_option(Options& options, Index& bytes) {
  options.parsed(
      "--memory", "SIZE", [&bytes](const std::string& text) { bytes = parse_bytes(text); },
      "Cap on host and on GPU memory, in bytes or such as 512M or 2G; larger images go in blocks "
      "(default: half of the host's, and 7/8 of what is free on the GPU)");
}

void add_verbosity_options(Options& options) {
  options.flag("-q,--quiet", verbosity().quiet, "Print only warnings and errors");
  options.flag("-v,--verbose", verbosity().verbose, "Print a line for each file");
}

}  // namespace gpuimg
