#include "core/io/image_io.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/io/capacity.hpp"
#include "core/io/format.hpp"
#include "core/io/header_text.hpp"
#include "core/io/jpeg/jpeg.hpp"
#include "core/io/nifti/nifti.hpp"
#include "core/io/pictures.hpp"
#include "core/io/slices.hpp"
#include "core/io/zarr/zarr.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

struct FormatMatch {
  const Format* format = nullptr;
  std::string_view extension;
};

// The longest extension wins, so that a.ome.tif is not taken for a .tif named a.ome.
FormatMatch match_extension(const fs::path& path) {
  const std::string name = to_lower(path.filename().string());
  FormatMatch best;
  for (const Format& format : all_formats()) {
    for (const std::string_view extension : format.extensions) {
      if (extension.size() > best.extension.size() && name.ends_with(extension)) {
        best = {&format, extension};
      }
    }
  }
  return best;
}

std::string unknown_extension(const fs::path& path) {
  if (!path.has_extension()) return "the name has no extension to tell the format by";
  return fmt::format("the extension {} is of no known format", excerpt(path.extension().string()));
}

const Format& writable_format(const fs::path& path) {
  const Format* format = match_extension(path).format;
  if (format && format->create) return *format;
  throw Error(fmt::format(
      "{}; end the name in .tif, .png, .vol or .npy, or see `gpuimg info` for more",
      format ? fmt::format("{} is read, but not written", format->name) : unknown_extension(path)));
}

class ReaderWithSpacing final : public Reader {
 public:
  ReaderWithSpacing(std::unique_ptr<Reader> reader, const Vector3& spacing, const std::string& unit)
      : reader_(std::move(reader)), info_(reader_->info()) {
    if (!unit.empty()) {
      info_.geometry = info_.geometry.in_unit(unit).value_or(info_.geometry);
      info_.geometry.unit = unit;
    }
    std::ranges::copy(spacing, info_.geometry.spacing.begin());
  }
  const ImageInfo& info() const override { return info_; }
  ChannelLayout layout() const override { return reader_->layout(); }
  void read(const Box& box, const Pixels& out) override { reader_->read(box, out); }
  bool is_random_access() const override { return reader_->is_random_access(); }
  const CodedJpeg* coded_jpeg() override { return reader_->coded_jpeg(); }
  std::string_view codec() const override { return reader_->codec(); }

 private:
  std::unique_ptr<Reader> reader_;
  ImageInfo info_;
};

}  // namespace

std::unique_ptr<Reader> open_reader(const fs::path& path, const ReadOptions& options,
                                    const Warn& warn) {
  refuse_url(path);
  const bool is_zarr = is_store(path);
  if (options.level > 0 && !is_zarr) throw Error("only a Zarr store has levels; leave --level out");
  if (options.stack && is_plain_folder(path)) return open_slices(path, options, warn);
  std::error_code ignored;
  auto file = is_zarr && fs::is_directory(path, ignored)
                  ? nullptr
                  : std::make_shared<InputFile>(path, options.bytes_read);
  const auto [known, extension] = match_extension(is_zarr ? ".zarr" : path);
  const Format* format = known;
  // Many programs call their raw data .img.
  if (options.raw.shape && (!format || (extension == ".img" && partners_of(path).empty())))
    format = match_extension(".raw").format;
  if (!format) {
    if (const auto unread = unread_format(path))
      throw Error(fmt::format("{} files are not read; {}", unread->name, unread->remedy));
    throw Error(unknown_extension(path) +
                "; see `gpuimg info` for the formats, or give --shape if it is raw data");
  }
  auto reader = format->open({*format, path, std::move(file), options, warn});
  if (options.series.value_or(0) > 0 && !is_zarr &&
      format->open != match_extension(".tif").format->open) {
    throw Error(fmt::format("{} holds one image; leave --series out", format->name));
  }
  if (!options.raw.spacing) return reader;
  return std::make_unique<ReaderWithSpacing>(std::move(reader), *options.raw.spacing,
                                             options.raw.unit);
}

std::unique_ptr<Writer> create_writer(const fs::path& path, const ImageInfo& info,
                                      const WriteOptions& options, StagedFiles& files,
                                      const Warn& warn) {
  const Format& format = writable_format(path);
  require_writable(path, info);
  warn_of_losses(format, info, warn);
  if (format.keeps.world && format.create != create_nifti && holds_nifti_displacements(info)) {
    warn(fmt::format(
        "its displacement vectors keep their RAS components, but ITK takes those of {} for LPS; "
        "write .nii, or negate the first two channels",
        format.name));
  }
  return format.create({format, path, info, options, files, warn});
}

PixelType nearest_writable_type(const fs::path& path, PixelType wanted) {
  return nearest_type(writable_format(path).holds, wanted);
}

std::string image_extension(const fs::path& path) {
  return std::string(match_extension(path).extension);
}

std::string stem_of(const fs::path& path) {
  const std::string name = path.filename().string();
  const std::size_t cut = match_extension(path).extension.size();
  return cut > 0 && cut < name.size() ? name.substr(0, name.size() - cut) : path.stem().string();
}

void require_writable(const fs::path& path, const ImageInfo& info) {
  check_limits(info);
  check_capacity(writable_format(path), info);
}

bool takes_any_box(const fs::path& path, const WriteOptions& options) {
  const auto create = writable_format(path).create;
  if (create == create_zarr) return true;
  return create != create_picture && create != create_jpeg && !options.compress &&
         !image_extension(path).ends_with("gz");
}

Extent write_grain(const fs::path& path, const ImageInfo& info, const WriteOptions& options) {
  return writable_format(path).create == create_zarr ? zarr_piece(info, options) : Extent{};
}

bool is_store(const fs::path& path) {
  const std::string extension = image_extension(path.has_filename() ? path : path.parent_path());
  return extension.empty() ? is_zarr_node(path) : extension.ends_with(".zarr");
}

bool is_plain_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) && !is_store(path);
}

void refuse_url(const std::string& path) {
  const auto end = path.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789");
  if (std::error_code ignored; end > 0 && end != std::string::npos &&
                               path.substr(end).starts_with("://") &&
                               !fs::exists(path.substr(0, end + 1), ignored))
    throw Error(
        "only local files and folders are read and written; copy or mount it, as rclone does");
}

bool is_writable_format(const fs::path& path) {
  const Format* format = match_extension(path).format;
  return format && format->create;
}

std::vector<fs::path> files_written_for(const fs::path& path) {
  const Format* format = match_extension(path).format;
  std::vector<fs::path> files;
  if (format && format->also_written) files = format->also_written(path);
  files.insert(files.begin(), path);
  return files;
}

std::vector<fs::path> partners_of(const fs::path& path) {
  const Format* format = match_extension(path).format;
  try {
    if (is_plain_folder(path)) return list_slices(path);
    if (!format || !format->partners) return {};
    std::vector<fs::path> partners = format->partners(path);
    std::erase_if(partners, [&](const fs::path& file) {
      std::error_code ignored;
      return file.lexically_normal() == path.lexically_normal() || !fs::exists(file, ignored);
    });
    return partners;
  } catch (const std::exception&) {
    return {};  // The reader will say what is wrong.
  }
}

std::vector<FormatSummary> list_formats() {
  std::vector<FormatSummary> summaries;
  for (const Format& format : all_formats()) {
    summaries.push_back({std::string(format.name),
                         {format.extensions.begin(), format.extensions.end()},
                         format.create != nullptr});
  }
  return summaries;
}

}  // namespace gpuimg
