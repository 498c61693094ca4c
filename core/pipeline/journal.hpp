#pragma once

#include <mutex>
#include <unordered_map>

#include "core/pipeline/job.hpp"

namespace gpuimg {

// What --resume goes by. A hidden file in each output folder has a record for each job: its files,
// and a digest of their sizes and times, of those of its inputs, and of the settings. Whatever
// changes any of these, or spoils a record, only makes the job run again.
class Journal {
 public:
  using Digest = std::uint64_t;

  // All that outputs depend on and that jobs share. Comes before sources_of().
  void set_settings(const Facts& settings, const std::vector<std::string>& shared_inputs);
  // To be taken before the inputs are read.
  Digest sources_of(const Job& job) const;

  // Empty unless the job's files are as it would make them.
  std::vector<std::string> current_outputs(const Job& job, Digest sources);
  // What the latest job with this main `output` wrote, current or not.
  std::vector<std::string> files_of(const std::filesystem::path& output);

  // Comes before the commit, so that no file appears without its record.
  static void note(const Job& job, Digest sources, const StagedFiles& staged);

 private:
  struct Record {
    std::string digest;
    std::vector<std::string> files;  // From the journal's folder.
  };
  using Records = std::unordered_map<std::string, Record>;  // By the main output's name.
  static Records read(const std::filesystem::path& folder);
  const Record* find(const std::filesystem::path& output);

  std::string settings_;
  std::mutex mutex_;
  std::unordered_map<std::string, Records> folders_;
};

}  // namespace gpuimg
