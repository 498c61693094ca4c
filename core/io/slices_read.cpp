#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <set>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/io/limits.hpp"
#include "core/io/slices.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// A name as its numbers and the text around them.
struct NumberedName {
  std::string text;  // With a NUL for each number.
  std::vector<double> numbers;
  fs::path path;

  explicit NumberedName(fs::path file) : path(std::move(file)) {
    constexpr const char* digits = "0123456789";
    const std::string stem = to_lower(stem_of(path));
    for (std::size_t at = 0; at < stem.size();) {
      const auto first = std::min(stem.find_first_of(digits, at), stem.size());
      const auto end = std::min(stem.find_first_not_of(digits, first), stem.size());
      text += stem.substr(at, first - at);
      if (first < end) {
        text += '\0';
        numbers.push_back(parse_number<double>(stem.substr(first, end - first)).value_or(0));
      }
      at = end;
    }
    text += image_extension(path);
  }
  std::string name() const { return path.filename(); }
};

std::vector<fs::path> images_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::ssize(files) == 2 * max_pages) break;  // Each may have a header.
    if (is_visible_image(entry->path()) && !is_store(entry->path())) files.push_back(entry->path());
  }
  if (error) throw Error(fmt::format("cannot list it: {}; check its permissions", error.message()));
  return files;
}

std::vector<NumberedName> numbered_files(const std::vector<fs::path>& paths, const Warn& warn) {
  std::vector<NumberedName> files(paths.begin(), paths.end());
  std::ranges::sort(files, {},
                    [](const NumberedName& file) { return std::tie(file.numbers, file.path); });

  // A partner with another kind of name is a header or its data. One of the same kind is a slice.
  std::set<fs::path> partners;
  const bool one_kind =
      std::ranges::all_of(files, [&](const auto& file) { return file.text == files.front().text; });
  for (const NumberedName& file : files) {
    if (one_kind || partners.contains(file.path.filename())) continue;
    for (const fs::path& partner : partners_of(file.path)) {
      if (NumberedName(partner).text != file.text) partners.insert(partner.filename());
    }
  }
  std::erase_if(files, [&](const auto& file) { return partners.contains(file.path.filename()); });

  // Scanners leave a preview or two among their slices.
  std::map<std::string, std::size_t> kinds;
  for (const NumberedName& file : files) ++kinds[file.text];
  std::erase_if(files, [&, count = files.size()](const NumberedName& file) {
    if (kinds[file.text] > 1 || count < 5 * kinds.size()) return false;
    warn(fmt::format("left out {}, which is not named like the slices", file.name()));
    return true;
  });

  if (files.empty()) throw Error("the folder holds no images; `gpuimg info` lists the formats");
  if (std::ssize(files) > max_pages)
    throw Error("it is over the limit of a million slices; split it");
  for (std::size_t i = 1; i < files.size(); ++i) {
    if (files[i].text == files[i - 1].text && files[i].numbers != files[i - 1].numbers) continue;
    throw Error(fmt::format(
        "{} and {} are not slices of one numbered series; name one series, or move one kind away",
        files[i - 1].name(), files[i].name()));
  }
  return files;
}

// In a grid, such as channel by z, the later numbers start again when an earlier one steps.
void refuse_grid(const std::vector<NumberedName>& files) {
  const NumberedName& first = files.front();
  const auto stepping = std::ranges::mismatch(first.numbers, files.back().numbers).in1;
  if (stepping == first.numbers.end()) return;
  const auto slow = stepping - first.numbers.begin();
  const auto next = std::ranges::find_if(
      files, [&](const NumberedName& file) { return file.numbers[slow] != *stepping; });
  const bool is_decimal = split(first.text, std::string_view("\0", 1))[slow + 1] == ".";
  if (next == files.begin() + 1 || is_decimal) return;
  const auto fast =
      std::ranges::mismatch(first.numbers, files[1].numbers).in1 - first.numbers.begin();
  const double restart = next->numbers[fast];  // The very first slice may be missing.
  if (restart != first.numbers[fast] && restart != files[1].numbers[fast]) return;
  throw Error(fmt::format(
      "the numbers form a grid ({}, {}, ..., {}), as of channels or time points by z; name the "
      "slices of one volume, with a wildcard or --from-list",
      first.name(), files[1].name(), next->name()));
}

void warn_of_odd_numbering(const std::vector<NumberedName>& files, const Warn& warn) {
  const auto step_at = [&](std::size_t i) {
    std::vector<double> step = files[i].numbers;
    for (std::size_t k = 0; k < step.size(); ++k) step[k] -= files[i - 1].numbers[k];
    return step;
  };
  for (std::size_t i = 2; i < files.size(); ++i) {
    if (step_at(i) == step_at(1)) continue;
    return warn(
        fmt::format("the numbers step unevenly at {}, {}, {}; a slice may be missing or out of "
                    "order, or the folder may hold "
                    "several channels or time points, which are all read as z",
                    files[i - 2].name(), files[i - 1].name(), files[i].name()));
  }
}

std::string describe(const ImageInfo& image) {
  const Geometry& geometry = image.geometry;
  return fmt::format("{} of {} with {} channel(s), {} frame(s) and pixels of {:.3g} x {:.3g}",
                     to_string(image.extent), name_of(image.type), image.channels, image.frames,
                     geometry.spacing[0].value_or(1), geometry.spacing[1].value_or(1));
}

class SlicesReader final : public Reader {
 public:
  SlicesReader(const std::vector<fs::path>& paths, const ReadOptions& options, const Warn& warn)
      : options_(options), warn_(warn) {
    const std::vector<NumberedName> files = numbered_files(paths, warn);
    refuse_grid(files);
    warn_of_odd_numbering(files, warn);
    for (const NumberedName& file : files) paths_.push_back(file.path);
    naming_slice(0, [&] {
      const auto first = open_reader(paths_[0], options_, warn_once(0));
      slice_ = first->info();
      layout_ = first->layout();
      is_random_access_ = first->is_random_access();
      if (slice_.extent.z > 1 || slice_.frames > 1) {
        throw Error("it has several planes or frames, so it is no slice; leave --stack out");
      }
    });
    info_ = slice_;
    info_.extent.z = std::ssize(paths_);
    if (slice_.geometry.origin && paths_.size() > 1) {
      naming_slice(1, [&] {
        take_z_step(open_reader(paths_[1], options_, [](const std::string&) {})->info().geometry);
      });
    }
    check_limits(info_);
  }

  const ImageInfo& info() const override { return info_; }
  ChannelLayout layout() const override { return layout_; }

  bool is_random_access() const override { return is_random_access_; }

  void read(const Box& box, const Pixels& out) override {
    auto earlier = std::exchange(unfinished_, {});
    parallel_ranges(box.z.size(), out.plane_bytes() + (1 << 14), [&](Range planes) {
      for (Index i = planes.begin; i < planes.end; ++i) {
        const Index z = box.z.begin + i;
        naming_slice(z, [&] {
          auto reader = z == earlier.first && earlier.second
                            ? std::move(earlier.second)
                            : open_reader(paths_[z], options_, warn_once(z));
          if (describe(reader->info()) != describe(slice_) || reader->layout() != layout_) {
            throw Error(fmt::format("it is {}, but the first is {}; save all slices alike",
                                    describe(reader->info()), describe(slice_)));
          }
          reader->read({box.x, box.y, {0, 1}}, out.planes({i, i + 1}));
          if (z + 1 == box.z.end && box.y.end < slice_.extent.y)
            unfinished_ = {z, std::move(reader)};
        });
      }
    });
  }

 private:
  // Slices are mostly alike, so the first with a fault speaks for all that have it.
  Warn warn_once(Index z) {
    return [this, z](const std::string& text) {
      constexpr std::size_t most = 8;
      const std::scoped_lock lock(mutex_);
      if (said_.size() == most || !said_.insert(text).second) return;
      warn_(fmt::format("slice {}: {}", fs::path(paths_[z]).filename().string(), text));
    };
  }

  // Slices that know their places know the step between them better than their own thickness.
  void take_z_step(const Geometry& second) {
    Geometry& geometry = info_.geometry;
    const Vector3 from = geometry.origin.value_or(Vector3{}), to = second.origin.value_or(from);
    const Vector3 step{to[0] - from[0], to[1] - from[1], to[2] - from[2]};
    const double length = std::hypot(step[0], step[1], step[2]);
    Directions directions = geometry.directions.value_or(unturned);
    const double along = std::inner_product(step.begin(), step.end(), directions[2].begin(), 0.0);
    if (length == 0 || std::abs(along) < length / 2) return;  // Tiles, or drift within the plane.
    geometry.spacing[2] = length;
    if (along / length > 1 - 1e-6) return;
    directions[2] = {step[0] / length, step[1] / length, step[2] / length};
    geometry.directions = directions;
    info_.metadata.clear();  // The first slice's own header would contradict this.
  }

  void naming_slice(Index z, const std::function<void()>& work) const {
    try {
      work();
    } catch (const OutOfMemory&) {
      throw;  // The job may yet succeed alone.
    } catch (const Error& error) {
      throw Error(
          fmt::format("slice {}: {}", fs::path(paths_[z]).filename().string(), error.what()));
    }
  }

  ReadOptions options_;
  Warn warn_;
  std::mutex mutex_;
  std::set<std::string> said_;
  std::vector<std::string> paths_;
  ImageInfo slice_, info_;
  bool is_random_access_ = false;
  // A slice that was read in part, so that its decoder can go on from there.
  std::pair<Index, std::unique_ptr<Reader>> unfinished_;
  ChannelLayout layout_ = ChannelLayout::planar;
};

}  // namespace

bool is_visible_image(const fs::path& path) {
  return !path.filename().string().starts_with('.') && !image_extension(path).empty();
}

std::vector<fs::path> list_slices(const fs::path& folder) {
  std::vector<fs::path> paths;
  for (NumberedName& file : numbered_files(images_in(folder), [](const std::string&) {}))
    paths.push_back(std::move(file.path));
  return paths;
}

std::unique_ptr<Reader> open_slices(const fs::path& folder, const ReadOptions& options,
                                    const Warn& warn) {
  return std::make_unique<SlicesReader>(images_in(folder), options, warn);
}

std::unique_ptr<Reader> open_input(const fs::path& path, const std::vector<fs::path>& slices,
                                   const ReadOptions& options, const Warn& warn) {
  if (slices.empty()) return open_reader(path, options, warn);
  return std::make_unique<SlicesReader>(slices, options, warn);
}

}  // namespace gpuimg
