#include "core/io/tiff/ome_read.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/base/text.hpp"
#include "core/io/bit_depth.hpp"
#include "core/io/header_text.hpp"
#include "core/io/tiff/directory.hpp"
#include "core/io/tiff/ome_xml.hpp"
#include "core/io/tiff/tiff.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// An error in `work` is about another file than the one that the caller will name.
auto in_other_file(const fs::path& path, const auto& work) {
  const std::string name = excerpt(path.filename().string());
  if (std::error_code ignored; !fs::exists(path, ignored)) {
    throw Error(
        fmt::format("{} of this OME-TIFF set is missing; put all its files in one folder", name));
  }
  try {
    return work(std::make_shared<InputFile>(path));
  } catch (const OutOfMemory&) {
    throw;  // The job may yet succeed alone.
  } catch (const Error& error) {
    throw Error(fmt::format("{} of this OME-TIFF set: {}", name, error.what()));
  }
}

Error of_another_set(const fs::path& path) {
  return Error{fmt::format(
      "{} belongs to another OME-TIFF set, by its UUID; give each set a folder of its own, and "
      "its files their original names",
      excerpt(path.filename().string()))};
}

bool is_companion(const fs::path& path) {
  const std::string extension = to_lower(path.extension().string());
  return extension == ".ome" || extension == ".xml";
}

// Thousands of files may name one description, so the last one is kept.
std::shared_ptr<const OmeDocument> load_metadata(const fs::path& path) {
  return in_other_file(path, [&](const std::shared_ptr<InputFile>& file) {
    thread_local std::tuple<fs::path, fs::file_time_type, Index> last_key;
    thread_local std::shared_ptr<const OmeDocument> last;
    const std::tuple key{fs::absolute(path), fs::last_write_time(path), file->size()};
    if (!last || key != last_key) {
      std::string text;
      if (is_companion(path)) {
        text = file->read_text(0, std::min(file->size(), max_header_bytes + 1));
      } else {
        const TiffHandle tiff(file);
        require_whole_tags(tiff);
        text = page_description(tiff);
      }
      last = std::make_shared<OmeDocument>(parse_ome_xml(text));
      last_key = key;
    }
    return last;
  });
}

// The description of a set of files, seen from one of them.
class OmeSet {
 public:
  OmeSet(const fs::path& path, std::string_view description)
      : folder_(path.parent_path()),
        document_(std::make_shared<OmeDocument>(parse_ome_xml(description))),
        uuid_(document_->uuid),
        name_(path.filename().string()) {
    if (!document_->images.empty()) return;
    metadata_file_ = document_->metadata_file;
    const std::string name = metadata_file_.substr(absolute_folder(metadata_file_).size());
    if (std::error_code ignored; fs::exists(folder_ / name, ignored)) metadata_file_ = name;
  }

  // Empty where the file describes itself.
  fs::path metadata_path() const { return metadata_file_.empty() ? "" : folder_ / metadata_file_; }

  void load() {
    const std::string expected = document_->metadata_uuid;
    if (!metadata_file_.empty()) document_ = load_metadata(metadata_path());
    find_own_name();
    if (uuid_.empty() || any_run([&](const OmeRun& run) { return run.uuid == uuid_; })) return;
    const bool is_vouched_for =
        metadata_file_.empty() || (!expected.empty() && expected == document_->uuid);
    if (!is_vouched_for && any_run([](const OmeRun& run) { return !run.uuid.empty(); }))
      throw of_another_set(metadata_path());
    // A writer that lists this very file under another UUID does so with the others too.
    has_true_uuids_ = !any_run([&](const OmeRun& run) { return is_own(run); });
  }

  // Without a UUID, a renamed file would stand for the files that now have the set's names.
  void require_own_place() const {
    if (!uuid_.empty() || any_run([&](const OmeRun& run) { return is_own(run); })) return;
    throw Error("its OME description names only other files; give it its original name");
  }

  // Whether `other`, which has the name that `run` gives, is of another acquisition.
  bool is_foreign(const OmeRun& run, const TiffHandle& other) const {
    const std::string uuid = ome_uuid(page_description(other));
    // Some writers put one description, and so one UUID, into all files.
    return has_true_uuids_ && !uuid.empty() && !run.uuid.empty() && uuid != run.uuid &&
           uuid != uuid_;
  }

  const std::vector<OmeImage>& images() const { return document_->images; }

  bool is_own(const OmeRun& run) const {
    if (!run.file.empty()) return run.file == name_;
    return run.uuid.empty() ? metadata_file_.empty() || is_companion(metadata_file_)
                            : run.uuid == uuid_;
  }

  fs::path path_of(const OmeRun& run) const {
    if (run.file.empty() && metadata_file_.empty()) {
      throw damaged_file("the OME description has planes in another file, but not its name");
    }
    return run.file.empty() ? metadata_path() : folder_ / run.file;
  }

  // The first with planes in this file: some microscopes write a file for each position.
  Index own_image() const {
    for (Index i = 0; i < std::ssize(images()); ++i) {
      if (std::ranges::any_of(images()[i].runs, [&](const OmeRun& run) { return is_own(run); }))
        return i;
    }
    return 0;
  }

 private:
  bool any_run(const std::function<bool(const OmeRun&)>& test) const {
    return std::ranges::any_of(
        images(), [&](const OmeImage& image) { return std::ranges::any_of(image.runs, test); });
  }

  // A file that was renamed is known by its UUID, or by being the only one.
  void find_own_name() {
    const std::string *by_uuid = nullptr, *first = nullptr;
    bool alone = metadata_file_.empty();
    for (const OmeImage& image : images()) {
      for (const OmeRun& run : image.runs) {
        if (run.file == name_ && (uuid_.empty() || run.uuid == uuid_)) return;
        if (!by_uuid && !uuid_.empty() && run.uuid == uuid_) by_uuid = &run.file;
        if (!first) first = &run.file;
        alone = alone && run.file == *first;
      }
    }
    if (by_uuid || (alone && first)) name_ = by_uuid ? *by_uuid : *first;
  }

  fs::path folder_;
  std::shared_ptr<const OmeDocument> document_;
  std::string uuid_, name_, metadata_file_;
  bool has_true_uuids_ = true;
};

// Puts the pages of each run at their planes. Other files are open only while they are scanned.
class PlaneCollector {
 public:
  PlaneCollector(const OmeSet& set, const OmeImage& image, TiffHandle& tiff,
                 const std::vector<Page>& pages)
      : set_(set), image_(image), own_pages_(pages) {
    const auto present = std::ranges::find_if(image.runs, [&](const OmeRun& run) {
      std::error_code ignored;
      return set.is_own(run) || fs::exists(set.path_of(run), ignored);
    });
    const OmeRun& run = present == image.runs.end() ? image.runs.front() : *present;
    const Index file = file_of(run);
    if (run.first_page >= std::ssize(pages_of(file))) {
      throw damaged_file(fmt::format("the OME description begins at page {}, but the file has {}",
                                     run.first_page + 1, pages_of(file).size()));
    }
    std::optional<TiffHandle> other;
    TiffHandle& first =
        file == 0 ? tiff : other.emplace(std::make_shared<InputFile>(set.path_of(run)));
    first.move_to(pages_of(file)[run.first_page].directory);
    stack_.take_picture(first);
    arrange();
  }

  // An acquisition that was interrupted may still have all planes of the wanted channel.
  TiffStack collect(const ReadOptions& options) {
    wanted_ = options.wanted_channels ? options.wanted_channels(stack_.info)
                                      : Range{0, stack_.info.channels};
    for (const OmeRun& run : image_.runs) place(run);
    for (Index page = 0; page < std::ssize(stack_.pages); ++page) {
      if (is_wanted(page) && stack_.pages[page] == PageAddress{}) throw missing_planes();
    }
    return std::move(stack_);
  }

 private:
  bool is_wanted(Index page) const {
    const Index channel = stack_.channel_of(page);
    return channel < wanted_.end && channel + stack_.channels_in_page > wanted_.begin;
  }

  Error missing_planes() const {
    Index counted = 0, stored = 0;
    std::set<Index> whole;
    for (Index c = 0; c < stack_.info.channels; c += stack_.channels_in_page) whole.insert(c);
    for (Index page = 0; page < std::ssize(stack_.pages); ++page) {
      const bool is_stored = stack_.pages[page] != PageAddress{};
      if (!is_stored) whole.erase(stack_.channel_of(page));
      if (!is_wanted(page)) continue;
      ++counted;
      if (is_stored) ++stored;
    }
    const std::string cause =
        fmt::format("the OME description counts {} planes{}, but only {} are stored", counted,
                    counted < std::ssize(stack_.pages) ? " of this channel" : "", stored);
    if (whole.empty()) return damaged_file(cause);
    return Error{fmt::format("{}; `convert --channel {}` gives a channel that is whole", cause,
                             *whole.begin())};
  }

  void arrange() {
    const PageFormat& format = stack_.format;
    if (format.width != image_.extent.x || format.height != image_.extent.y) {
      throw damaged_file(
          fmt::format("the OME description has planes of {}x{}, but the pages are {}x{}",
                      image_.extent.x, image_.extent.y, format.width, format.height));
    }
    // Some writers count RGB as one channel.
    channel_pages_ =
        image_.channels % format.samples == 0 ? image_.channels / format.samples : image_.channels;
    stack_.arrange(page_axes(to_lower(image_.order.substr(2)), channel_pages_, image_.extent.z,
                             image_.frames));
    const Index planes = channel_pages_ * image_.extent.z * image_.frames;
    if (planes > max_pages) throw too_many_pages();
    stack_.pages.resize(planes);
    stack_.info.geometry = image_.geometry;
    set_bit_depth(stack_.info, image_.significant_bits);
    const auto& names = image_.channel_names;
    if (std::ssize(names) == stack_.info.channels &&
        std::ranges::count(names, "") < std::ssize(names)) {
      stack_.info.channel_names = names;
    }
  }

  Index file_of(const OmeRun& run) {
    if (set_.is_own(run)) return 0;
    const fs::path path = set_.path_of(run);
    const auto [entry, is_new] = numbers_.try_emplace(path, std::ssize(other_pages_) + 1);
    if (is_new) {
      bool is_foreign = false;
      other_pages_.push_back(in_other_file(path, [&](const std::shared_ptr<InputFile>& file) {
        TiffHandle tiff(file);
        is_foreign = set_.is_foreign(run, tiff);
        return scan_pages(tiff);
      }));
      if (is_foreign) throw of_another_set(path);
      stack_.other_files.push_back(path);
    }
    return entry->second;
  }

  const std::vector<Page>& pages_of(Index file) const {
    return file == 0 ? own_pages_ : other_pages_[file - 1];
  }

  void place(const OmeRun& run) {
    if (run.channel >= channel_pages_ || run.z >= image_.extent.z || run.frame >= image_.frames) {
      throw damaged_file("the OME description has a TiffData outside the image");
    }
    const Index first = stack_.page_of(run.channel * stack_.channels_in_page, run.z, run.frame);
    const Index most = std::min(run.count, std::ssize(stack_.pages) - first);
    Index unwanted = 0;
    while (unwanted < most && !is_wanted(first + unwanted)) ++unwanted;
    count_visits(unwanted);
    if (unwanted == most) return;
    const Index file = file_of(run);
    const std::vector<Page>& pages = pages_of(file);
    const Index count = std::min(most, std::ssize(pages) - run.first_page);
    count_visits(count);
    for (Index i = 0; i < count; ++i) {
      const Page& page = pages[run.first_page + i];
      if (page.format != stack_.format)
        throw damaged_file("the planes of the OME image differ in size or type");
      stack_.pages[first + i] = {file, page.directory};
    }
  }

  void count_visits(Index planes) {
    visits_ += std::max<Index>(planes, 0);
    if (visits_ > 16 * max_pages)
      throw damaged_file("the OME description names its planes again and again");
  }

  const OmeSet& set_;
  const OmeImage& image_;
  const std::vector<Page>& own_pages_;
  std::vector<std::vector<Page>> other_pages_;
  std::map<fs::path, Index> numbers_;
  TiffStack stack_;
  Range wanted_;
  Index channel_pages_ = 1, visits_ = 0;
};

}  // namespace

TiffStack ome_stack(const ReadRequest& request, std::string_view description, TiffHandle& tiff,
                    const std::vector<Page>& pages) {
  const ReadOptions& options = request.options;
  OmeSet set(request.path, description);
  // A slice needs no more than its own pages.
  if (std::error_code ignored;
      !options.stack || set.metadata_path().empty() || fs::exists(set.metadata_path(), ignored))
    set.load();
  const Index count = std::ssize(set.images());
  require_series(options, std::max<Index>(count, 1));
  if (count == 0) return plain_stack(tiff, pages, request.warn);

  const Index number = options.series.value_or(set.own_image());
  const OmeImage& image = set.images()[number];
  for (const std::string& warning : image.warnings) request.warn(warning);
  if (options.stack &&
      !std::ranges::all_of(image.runs, [&](const OmeRun& run) { return set.is_own(run); })) {
    TiffStack slice = plain_stack(tiff, pages, request.warn);
    slice.info.geometry.spacing = image.geometry.spacing;
    if (image.geometry.has_spacing()) slice.info.geometry.unit = image.geometry.unit;
    return slice;
  }
  set.require_own_place();
  if (count > 1 && !options.series) {
    request.warn(fmt::format(
        "it describes {} images, and only number {} is read; choose with --series 0 to {}", count,
        number, count - 1));
  }
  return PlaneCollector(set, image, tiff, pages).collect(options);
}

std::vector<fs::path> tiff_partners(const fs::path& path) {
  const TiffHandle tiff(std::make_shared<InputFile>(path));
  if (!is_ome_xml(page_description(tiff))) return {};
  OmeSet set(path, page_description(tiff));
  set.load();
  std::set<fs::path> files;
  // A TIFF that holds the description, but none of these planes, is a data set of its own.
  if (is_companion(set.metadata_path())) files.insert(set.metadata_path());
  if (!set.images().empty()) {
    set.require_own_place();
    for (const OmeRun& run : set.images()[set.own_image()].runs) {
      if (set.is_own(run) || !files.insert(set.path_of(run)).second) continue;
      try {
        if (set.is_foreign(run, TiffHandle(std::make_shared<InputFile>(set.path_of(run)))))
          return {};
      } catch (const Error&) {
        continue;  // The reader will say that it is missing or damaged.
      }
    }
  }
  return {files.begin(), files.end()};
}

}  // namespace gpuimg
