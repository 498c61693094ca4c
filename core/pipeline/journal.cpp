#include "core/pipeline/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/pipeline/report.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// A record is fields that end in NUL, the one byte that no name holds: an empty one, this tag, the
// main output's name, the digest and the files. Records with another tag are passed over.
constexpr std::string_view tag = "gpuimg-resume 1";

fs::path journal_in(const fs::path& folder) {
  return folder / (std::string(own_file_prefix) + "resume");
}

// So that a project's folder can be moved whole, and a run be resumed from another folder.
std::string seen_from(const fs::path& folder, const fs::path& file) {
  if (file.parent_path() == folder) return file.filename();
  std::error_code ignored;
  return fs::absolute(file, ignored)
      .lexically_normal()
      .lexically_relative(fs::absolute(folder / ".", ignored).lexically_normal());
}

std::string state_of(const fs::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return "none;";
  return fmt::format("{} {}.{};", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string state_with_partners(const fs::path& file) {
  std::string state = state_of(file);
  for (const fs::path& partner : partners_of(file)) state += state_of(partner);
  return state;
}

std::string digest_of(Journal::Digest sources, const std::string& outputs) {
  return fmt::format("{:016x}", std::hash<std::string>{}(std::to_string(sources) + outputs));
}

}  // namespace

void Journal::set_settings(const Facts& settings, const std::vector<std::string>& shared_inputs) {
  settings_ = version();
  for (const auto& [name, value] : settings) {
    settings_ += name + std::visit([](const auto& v) { return fmt::format("={};", v); }, value);
  }
  for (const std::string& file : shared_inputs) settings_ += state_with_partners(file);
}

Journal::Digest Journal::sources_of(const Job& job) const {
  const fs::path folder = fs::path(job.output).parent_path();
  std::string text = settings_ + seen_from(folder, job.input) + state_with_partners(job.input);
  for (const auto& [name, file] : job.side_inputs) {
    text += name + seen_from(folder, file) + state_with_partners(file);
  }
  for (const auto& [name, file] : job.side_outputs) text += name + seen_from(folder, file);
  if (!job.preview.empty()) text += "preview" + seen_from(folder, job.preview);
  return std::hash<std::string>{}(text);
}

std::vector<std::string> Journal::current_outputs(const Job& job, Digest sources) {
  std::vector<std::string> outputs = files_of(job.output);
  if (outputs.empty()) return {};
  const Record& record = *find(job.output);
  std::string state;
  for (std::size_t i = 0; i < outputs.size(); ++i) state += record.files[i] + state_of(outputs[i]);
  if (digest_of(sources, state) != record.digest) outputs.clear();
  return outputs;
}

std::vector<std::string> Journal::files_of(const fs::path& output) {
  std::vector<std::string> files;
  if (const Record* record = find(output)) {
    for (const std::string& file : record->files) {
      files.push_back((output.parent_path() / file).lexically_normal());
    }
  }
  return files;
}

void Journal::note(const Job& job, Digest sources, const StagedFiles& staged) {
  if (job.output == standard_output) return;
  const fs::path output = job.output;
  std::string state, files;
  for (const auto& [temporary, target] : staged.files()) {
    const std::string file = seen_from(output.parent_path(), target);
    state += file + state_of(temporary);
    files += file + '\0';
  }
  const std::string record =
      fmt::format("{0}{0}{1}{0}{2}{0}{3}{0}{4}", '\0', tag, output.filename().string(),
                  digest_of(sources, state), files);
  // One append, since other shards write here too. If it fails, the job is only done again.
  const int journal = open(journal_in(output.parent_path()).c_str(),
                           O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (journal < 0) return;
  std::ignore = write(journal, record.data(), record.size());
  close(journal);
}

Journal::Records Journal::read(const fs::path& folder) {
  Records records;
  std::vector<std::string> fields;
  const auto end_record = [&] {
    if (fields.size() > 3 && fields[0] == tag) {
      records[fields[1]] = {fields[2], {fields.begin() + 3, fields.end()}};
    }
    fields.clear();
  };
  std::ifstream file(journal_in(folder));
  for (std::string field; std::getline(file, field, '\0');) {
    field.empty() ? end_record() : fields.push_back(field);
  }
  end_record();
  return records;
}

const Journal::Record* Journal::find(const fs::path& output) {
  const std::scoped_lock lock(mutex_);
  const auto [folder, is_new] = folders_.try_emplace(output.parent_path());
  if (is_new) folder->second = read(output.parent_path());
  const auto record = folder->second.find(output.filename());
  return record == folder->second.end() ? nullptr : &record->second;
}

}  // namespace gpuimg
