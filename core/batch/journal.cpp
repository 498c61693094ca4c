#include "core/batch/journal.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <random>
#include <string_view>
#include <utility>
#include <variant>

#include "core/base/text.hpp"
#include "core/batch/report.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// A record is fields that end in NUL, the one byte that no name holds: an empty one, this tag, the
// main output's name, the digest of the sources, "points=12" or "=", the number of files, and each
// one's name and stamp. The rows for --counts may follow "points=12" on lines of their own. Records
// with another tag are passed over.
constexpr std::string_view tag = "gpuimg-resume 1";

fs::path journal_in(const fs::path& folder) {
  return folder / (std::string(own_file_prefix) + "resume");
}

// Earlier versions kept one file under the journal's name. It has this one while a folder replaces
// it.
fs::path moving_journal_in(const fs::path& folder) { return journal_in(folder) += "-old"; }

// Several shards may do this at once. Linking and unlinking both fail on a folder, and the records
// are at all times in one of the places that a reader goes through.
void make_journal_folder(const fs::path& folder) {
  const fs::path journal = journal_in(folder), moving = moving_journal_in(folder);
  std::error_code error;
  if (fs::is_regular_file(journal, error)) {
    fs::create_hard_link(journal, moving, error);
    if (error) fs::copy_file(journal, moving, fs::copy_options::skip_existing, error);
    unlink(journal.c_str());
  }
  fs::create_directory(journal, error);
  fs::rename(moving, journal / ".0", error);
}

// A file is named ".N-RANDOM", with N above all that were there. The nodes' clocks may differ.
std::vector<std::pair<Index, fs::path>> oldest_first(const fs::path& journal) {
  std::vector<std::pair<Index, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator entry(journal, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (const auto number = parse_number<int>(split(name.substr(1), "-").front()))
      files.emplace_back(*number, entry->path());
  }
  std::ranges::sort(files);
  return files;
}

// So that a project's folder can be moved whole, and a run be resumed from another folder.
std::string seen_from(const fs::path& folder, const fs::path& file) {
  if (file.parent_path() == folder) return file.filename();
  std::error_code ignored;
  return fs::absolute(file, ignored)
      .lexically_normal()
      .lexically_relative(fs::absolute(folder / ".", ignored).lexically_normal());
}

// They may be millions, but a folder's time changes when one is added or replaced. Results that
// have been put into the store do not count.
std::string state_of_chunks(const fs::path& store) {
  std::error_code error, ignored;
  const auto time_of = [&](const fs::path& folder) -> std::size_t {
    const std::string name = folder.filename();
    const bool holds_chunks = (folder != store && (name == "c" || parse_number<Index>(name))) ||
                              fs::exists(folder / ".zarray", ignored);
    return holds_chunks ? fs::last_write_time(folder, ignored).time_since_epoch().count() : 0;
  };
  std::size_t times = time_of(store);
  for (fs::recursive_directory_iterator entry(store, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->is_directory(ignored)) continue;
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name.ends_with(".zarr") || name == "labels" || name == "tables") {
      entry.disable_recursion_pending();
    } else {
      times += time_of(entry->path());
    }
  }
  return std::to_string(times);
}

std::string state_of(const fs::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return "none;";
  if (S_ISDIR(status.st_mode) && is_zarr_node(file))
    return state_of(zarr_node_file(file)) + state_of(file / ".zattrs") + state_of_chunks(file);
  return fmt::format("{} {}.{};", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// Only formats that come in pairs are asked for partners, as a TIFF would have to be parsed.
std::string state_of_slice(const fs::path& slice) {
  std::string state = state_of(slice);
  if (files_written_for(slice).size() == 1) return state;
  for (const fs::path& partner : partners_of(slice)) state += state_of(partner);
  return state;
}

std::string state_with_partners(const fs::path& file) {
  if (is_store(file)) return state_of(file);
  std::error_code ignored;
  const auto state_of_partner = fs::is_directory(file, ignored) ? state_of_slice : state_of;
  std::string state = state_of(file);
  for (const fs::path& partner : partners_of(file)) state += state_of_partner(partner);
  return state;
}

// In base 32, which is short enough for a string to need no allocation.
std::string text_of(Journal::Digest digest) {
  std::array<char, 13> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), digest, 32).ptr};
}

std::string stamp_of(const std::string& name, const fs::path& file) {
  return text_of(std::hash<std::string>{}(name + state_of(file)));
}

}  // namespace

std::string text_of(const Facts& settings) {
  std::string text;
  for (const auto& [name, value] : settings)
    text += name + std::visit([](const auto& v) { return fmt::format("={};", v); }, value);
  return text;
}

void Journal::set_settings(const Facts& settings, const std::vector<std::string>& shared_inputs,
                           bool needs_counts) {
  needs_counts_ = needs_counts;
  settings_ = std::string(version()) + text_of(settings);
  shared_inputs_.clear();
  for (const std::string& file : shared_inputs) shared_inputs_ += state_with_partners(file);
}

Journal::Digest Journal::sources_of(const Job& job) const {
  const fs::path folder = fs::path(job.output).parent_path();
  std::string text =
      settings_ + shared_inputs_ + seen_from(folder, job.input) + state_with_partners(job.input);
  for (const fs::path& slice : job.slices)
    text += slice.filename().string() + state_of_slice(slice);
  for (const auto& [side, file] : job.side_inputs) {
    text += side.name() + seen_from(folder, file) + state_with_partners(file);
  }
  for (const auto& [side, file] : job.side_outputs) text += side.name() + seen_from(folder, file);
  if (!job.preview.empty()) text += "preview" + seen_from(folder, job.preview);
  return std::hash<std::string>{}(text);
}

std::string Journal::settings_of(Job job) const {
  job.preview.clear();
  job.side_outputs.clear();
  return fmt::format("version={};{}inputs={};", version(), settings_.substr(version().size()),
                     sources_of(job));
}

std::optional<JobResult> Journal::up_to_date(const Job& job, Digest sources) {
  const fs::path output = job.output;
  const auto& latest = folder_of(output).latest;
  const auto record = latest.find(output.filename());
  if (record == latest.end() || record->second.sources != text_of(sources)) return {};
  JobResult result{.input = job.input, .skipped = Skip::up_to_date};
  for (const auto& [name, stamp] : record->second.files) {
    result.outputs.push_back((output.parent_path() / name).lexically_normal());
    if (stamp_of(name, result.outputs.back()) != stamp) return {};
  }
  const std::string_view counted = record->second.count;
  if (const auto end = counted.find('\n'); end != std::string::npos)
    result.counts = counted.substr(end + 1);
  if (needs_counts_ && result.counts.empty()) return {};
  const auto count = split(counted.substr(0, counted.find('\n')), "=");
  if (const auto number = parse_number<Index>(count.back()))
    result.results.emplace_back(count.front(), *number);
  return result;
}

std::vector<std::string> Journal::own_files(const fs::path& output) {
  const auto& [latest, stamps] = folder_of(output);
  const auto record = latest.find(output.filename());
  if (record == latest.end()) return {};
  std::vector<std::string> files;
  for (const File& file : record->second.files) {
    const fs::path path = (output.parent_path() / file.name).lexically_normal();
    if (stamps.contains(stamp_of(file.name, path))) files.push_back(path);
  }
  return files;
}

void Journal::note(const Job& job, Digest sources, const JobResult& result,
                   const StagedFiles& staged) {
  if (job.output == standard_output) return;
  const fs::path output = job.output;
  const auto count = result.count();
  std::string record =
      fmt::format("{0}{0}{1}{0}{2}{0}{3}{0}{4}{0}{5}{0}", '\0', tag, output.filename().string(),
                  text_of(sources),
                  (count ? fmt::format("{}={}", count->first, count->second) : "=") +
                      (result.counts.empty() ? "" : "\n" + result.counts),
                  staged.files().size());
  for (const StagedFiles::File& file : staged.files()) {
    const std::string name = seen_from(output.parent_path(), file.target);
    record += name + '\0' + stamp_of(name, file.temporary) + '\0';
  }
  // One append, since other workers write here too. If it fails, the job is only done again.
  const int journal =
      open(file_for(output.parent_path()).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (journal < 0) return;
  std::ignore = write(journal, record.data(), record.size());
  close(journal);
}

const std::string& Journal::file_for(const fs::path& folder) {
  const std::scoped_lock lock(mutex_);
  std::string& file = files_[folder];
  if (file.empty()) {
    make_journal_folder(folder);
    const auto others = oldest_first(journal_in(folder));
    std::random_device random;
    file = journal_in(folder) / fmt::format(".{}-{:08x}{:08x}",
                                            others.empty() ? 1 : others.back().first + 1, random(),
                                            random());
  }
  return file;
}

Journal::Folder Journal::read(const fs::path& folder) {
  Folder found;
  add_records(journal_in(folder), found);
  add_records(moving_journal_in(folder), found);
  for (const auto& [number, file] : oldest_first(journal_in(folder))) add_records(file, found);
  return found;
}

void Journal::add_records(const fs::path& file, Folder& found) {
  constexpr std::size_t head = 5;
  std::vector<std::string> fields;
  const auto end_record = [&] {
    if (fields.size() > head && (fields.size() - head) % 2 == 0 && fields[0] == tag &&
        fields[4] == std::to_string((fields.size() - head) / 2)) {
      Record& record = found.latest[fields[1]] = {fields[2], fields[3]};
      for (std::size_t i = head; i < fields.size(); i += 2) {
        record.files.push_back({fields[i], fields[i + 1]});
        found.stamps.insert(fields[i + 1]);
      }
    }
    fields.clear();
  };
  std::ifstream stream(file);
  for (std::string field; std::getline(stream, field, '\0');) {
    field.empty() ? end_record() : fields.push_back(field);
  }
  end_record();
}

const Journal::Folder& Journal::folder_of(const fs::path& output) {
  const std::scoped_lock lock(mutex_);
  const auto [folder, is_new] = folders_.try_emplace(output.parent_path());
  if (is_new) folder->second = read(output.parent_path());
  return folder->second;
}

}  // namespace gpuimg
