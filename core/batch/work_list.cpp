#include "core/batch/work_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>

#include "core/batch/output_guard.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/io/slices.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

void require_writable_format(const std::string& option, const std::string& path) {
  if (is_writable_format(path)) return;
  throw UsageError(fmt::format(
      "{} {}: no format that can be written has this extension; use one that `gpuimg info` lists, "
      "or end a folder with /",
      option, path));
}

// Whether `path` takes the product as a list, and not as an image.
bool takes_list(Product product, const std::string& option, const std::string& path) {
  if (product == Product::features && !is_feature_format(path)) {
    throw UsageError(
        fmt::format("{} {}: features are written as .txt, .key, .npz or .csv; use one of those, or "
                    "end a folder with /",
                    option, path));
  }
  return product == Product::features ||
         (product == Product::points && (is_table_format(path) || path == standard_output));
}

std::string extension_from(const std::string& format, Product product) {
  if (format.empty()) return "";
  std::string extension = format.starts_with('.') ? format : "." + format;
  if (!takes_list(product, "--format", "*" + extension) && !is_writable_format("a" + extension)) {
    throw UsageError(
        fmt::format("--format {} cannot be written; use one that `gpuimg info` lists", format));
  }
  return extension;
}

PathPattern output_pattern(const BatchOptions& options, std::string extension, bool several) {
  if (extension.empty() && options.product != Product::image) {
    extension = options.product == Product::points ? ".csv" : ".txt";
  }
  // COLMAP looks for a.jpg.txt.
  return {options.output, extension, several && options.output != standard_output,
          extension == ".txt"};
}

bool holds_only(const fs::path& folder, const std::function<bool(const fs::path&)>& is_wanted) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (is_visible_image(entry->path()) && !is_wanted(entry->path())) return false;
  }
  return !error;
}

Index images_in(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::count_if(fs::directory_iterator(folder, ignored),
                               [](const auto& entry) { return is_visible_image(entry.path()); });
}

// A list, as from `find`, may name a file twice, or once more by way of its folder.
void drop_repeats(std::vector<FoundInput>& files) {
  std::unordered_set<std::string> seen;
  std::erase_if(files, [&](const FoundInput& file) {
    // Behind a link, ".." is not the folder before it.
    const bool goes_up = file.path.find("/../") != std::string::npos;
    return !seen.insert(goes_up ? file.path : fs::path(file.path).lexically_normal().string())
                .second;
  });
}

class WorkList {
 public:
  WorkList(const BatchOptions& options, FoundInputs& found, Journal& journal)
      : options_(options),
        several_(found.from_folders || options.inputs.size() > 1 || !options.input_list.empty()),
        extension_(extension_from(options.format, options.product)),
        output_(output_pattern(options, extension_, several_)) {
    if (!options.preview.empty()) preview_.emplace(options.preview, ".png", several_);
    for (const auto& [side, file] : options.side_outputs)
      side_outputs_.try_emplace(side, file.path, file.suffix, several_);
    for (const auto& [side, file] : options.side_inputs)
      side_inputs_.try_emplace(side, file.path, file.suffix, false);
    if (!options.input_list.empty()) drop_repeats(found.files);
    if (options.job.resumes || options.shard) drop_own_results(found.files, journal);
    inputs_ = found.files.size();
    if (options.product == Product::points && options.output == standard_output && inputs_ > 1) {
      throw UsageError("-o - prints the table of one input; give a folder for several");
    }
    for (const FoundInput& file : found.files) {
      bytes_.push_back(file.slices.empty() ? guard_.add_input(file.path)
                                           : guard_.add_slices(file.slices));
      for (const auto& side : side_inputs_) guard_.add_input(side_input(side.second, file));
    }
    for (const std::string& path : options.other_inputs) guard_.add_input(path);
    guard_.add_input(options.input_list);
    if (!options.report.empty()) guard_.add_output(options.report, "the report");
    if (!options.counts.empty()) guard_.add_output(options.counts, "the counts");
  }

  Job job_for(const FoundInput& file, std::size_t place) {
    Job job{.input = file.path,
            .output = output_.path_for(file),
            .input_bytes = bytes_[place],
            .slices = file.slices};
    place_output(job, file);
    for (const auto& [side, pattern] : side_inputs_)
      job.side_inputs[side] = side_input(pattern, file);
    for (const auto& [side, pattern] : side_outputs_) {
      std::string& path = job.side_outputs[side] = pattern.path_for(file);
      const std::string& suffix = options_.side_outputs.at(side).suffix;
      if (!fs::path(path).has_extension()) path += suffix;
      if (suffix != ".json") require_writable_format("the " + side.name(), path);
      guard_.add_output(path, fmt::format("the {} of {}", side.name(), file.path));
    }
    if (preview_) {
      job.preview = preview_->path_for(file);
      require_writable_format("--preview", job.preview);
      guard_.add_output(job.preview, "the preview of " + file.path);
    }
    return job;
  }

 private:
  // Beside a volume of slices, a mask may be a folder of slices too.
  std::string side_input(const PathPattern& pattern, const FoundInput& file) const {
    const fs::path path = pattern.path_for(file);
    std::error_code ignored;
    if (!options_.job.read.stack || !pattern.is_folder() || fs::exists(path, ignored)) return path;
    if (const fs::path own = path.parent_path() / stem_of(path); fs::is_directory(own, ignored))
      return own;
    // Any other number of files could be the masks of other volumes.
    const Index slices = file.slices.empty() ? images_in(file.path) : std::ssize(file.slices);
    return inputs_ == 1 && images_in(pattern.text()) == slices ? pattern.text() : path.string();
  }

  // As with -o '{dir}/{stem}_blur.tif', where a second run finds them beside its inputs.
  void drop_own_results(std::vector<FoundInput>& files, Journal& journal) const {
    std::unordered_set<std::string> results;
    for (const FoundInput& file : files) {
      for (const std::string& result : journal.own_files(output_.path_for(file))) {
        if (result != fs::path(file.path).lexically_normal()) results.insert(result);
      }
    }
    const auto is_result = [&](const fs::path& path) {
      return results.contains(path.lexically_normal());
    };
    std::erase_if(files, [&](const FoundInput& file) {
      return file.slice_extension.empty() ? is_result(file.path) : holds_only(file.path, is_result);
    });
  }

  void place_output(Job& job, const FoundInput& file) {
    const bool is_list = takes_list(options_.product, "-o", job.output);
    // An extension that comes from the input is that input's fault, not the command line's.
    const std::string name = file.as_file().filename();
    if (!is_list && (job.output == options_.output || !job.output.ends_with(name))) {
      require_writable_format("-o", job.output);
    }
    if (job.output != standard_output && !job.output.ends_with(extension_)) {
      throw UsageError(fmt::format("-o {} and --format {} disagree; leave --format out",
                                   options_.output, options_.format));
    }
    const bool is_divisible =
        options_.product == Product::image
            ? is_store(job.output)
            : options_.product == Product::points && is_table_format(job.output);
    if (options_.split && !is_divisible) {
      throw UsageError(
          fmt::format("{}: --split needs a .zarr store for a filter's image, or a .csv table for a "
                      "search's points; give one, or leave --split out",
                      job.output));
    }
    job.as_slices = options_.job.read.stack && output_.is_folder() && !is_list &&
                    !is_store(job.output) && !is_store(job.input);
    if (job.as_slices) {
      const fs::path named = job.output;
      // One volume fills the output folder itself; several get a folder each.
      if (inputs_ > 1) job.output = named.parent_path() / stem_of(named) / named.filename();
      guard_.add_output(fs::path(job.output).parent_path(), file.path);
      guard_.add_sliced_output(job.output, file.path);
    } else {
      guard_.add_output(job.output, file.path);
    }
  }

  const BatchOptions& options_;
  std::size_t inputs_ = 0;
  std::vector<Index> bytes_;
  bool several_;
  std::string extension_;
  PathPattern output_;
  std::optional<PathPattern> preview_;
  std::map<Side, PathPattern> side_outputs_, side_inputs_;
  OutputGuard guard_;
};

}  // namespace

std::vector<Job> list_jobs(const BatchOptions& options, FoundInputs found, Journal& journal) {
  WorkList list(options, found, journal);
  std::vector<Job> jobs;
  jobs.reserve(found.failures.size() + found.files.size());
  for (const auto& [path, error] : found.failures) {
    jobs.push_back({.input = path, .fault = FileError(path, error).what()});
  }
  for (std::size_t i = 0; i < found.files.size(); ++i)
    jobs.push_back(list.job_for(found.files[i], i));
  const auto writes_store = [](const Job& job) {
    return std::ranges::any_of(job.all_outputs(), is_store);
  };
  if (options.job.write.levels > 0 && !found.files.empty() &&
      std::ranges::none_of(jobs, writes_store))
    throw UsageError("--levels is for a .zarr output; to read one level of a store, give --level");
  return jobs;
}

}  // namespace gpuimg
