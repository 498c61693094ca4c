#pragma once

#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "core/job/job.hpp"

namespace gpuimg {

// For a digest.
std::string text_of(const Facts& settings);

// What --resume goes by. A hidden folder in each output folder has a record for each job: its files
// with their sizes and times, and a digest of those of its inputs and of the settings. Whatever
// changes any of these, or spoils a record, makes the job out of date.
// Each process appends to a file of its own there, since NFS loses appends that several nodes make.
class Journal {
 public:
  using Digest = std::uint64_t;

  // All that outputs depend on and that jobs share. Comes before sources_of().
  void set_settings(const Facts& settings, const std::vector<std::string>& shared_inputs,
                    bool needs_counts);

  // To be taken before the inputs are read.
  Digest sources_of(const Job& job) const;
  // What its blocks depend on, as text.
  std::string settings_of(Job job) const;

  // The job as skipped, with its outputs and its count, if its files are as it would make them.
  std::optional<JobResult> up_to_date(const Job& job, Digest sources);
  // What the latest job with this main `output` wrote, current or not, but for the files that
  // anything else has changed since: those are the user's.
  std::vector<std::string> own_files(const std::filesystem::path& output);
  void read_again() { folders_.clear(); }  // For what other processes have noted since.

  // Comes before the commit, so that no file appears without its record.
  void note(const Job& job, Digest sources, const JobResult& result, const StagedFiles& staged);

 private:
  struct File {
    std::string name;   // From the journal's folder.
    std::string stamp;  // Of that name, its size and its time.
  };
  struct Record {
    std::string sources, count;
    std::vector<File> files;
  };
  struct Folder {
    std::unordered_map<std::string, Record> latest;  // By the main output's name.
    // Earlier records count too: a run may be killed between its record and its commit.
    std::unordered_set<std::string> stamps;
  };
  static Folder read(const std::filesystem::path& folder);
  static void add_records(const std::filesystem::path& file, Folder& found);
  const std::string& file_for(const std::filesystem::path& folder);
  const Folder& folder_of(const std::filesystem::path& output);

  std::string settings_, shared_inputs_;
  bool needs_counts_ = false;
  std::mutex mutex_;
  std::unordered_map<std::string, Folder> folders_;
  std::unordered_map<std::string, std::string> files_;  // Those that we write, by output folder.
};

}  // namespace gpuimg
