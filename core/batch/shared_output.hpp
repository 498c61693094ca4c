#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/batch/shard.hpp"
#include "core/io/files/file.hpp"
#include "core/io/files/staged_files.hpp"

namespace gpuimg {

// One text file that is made of records, perhaps by several shards and in several goes. Each shard
// appends its records to a hidden piece beside it, and the run that finds all the pieces whole
// merges them. Shards' pieces stay, so that one can be run again. All of this throws FileError.
class SharedOutput {
 public:
  using Visit = std::function<void(Index key, std::string_view text)>;

  // Pieces belong together if they have the same `digest`, which is one word. With `resumes`, this
  // shard's piece keeps what came before its last checkpoint.
  SharedOutput(std::filesystem::path path, std::optional<Shard> shard, const std::string& digest,
               bool resumes = false);
  SharedOutput(const SharedOutput&) = delete;
  SharedOutput& operator=(const SharedOutput&) = delete;
  ~SharedOutput();

  // The file has its records in the order of their keys, which are not negative.
  void add(Index key, std::string_view text);
  // All so far outlasts this process. `state` is what a later one needs to go on.
  void checkpoint(std::string_view state);
  const std::string& resumed_state() const { return resumed_state_; }  // Empty for none.

  // Ends this piece. If all have ended, stages the file, shows `visit` its records, and returns
  // true.
  bool finish(std::string_view header, StagedFiles& files, const Visit& visit = {});
  // For when the file has been committed.
  void drop_checkpoints() { has_checkpoint_ = false; }

 private:
  std::filesystem::path piece(Index index) const;
  void flush();

  std::filesystem::path path_;
  std::string first_line_, waiting_, resumed_state_;
  Shard shard_;
  std::optional<OutputFile> lock_, file_;  // The lock outlasts the writing.
  Index written_ = 0;
  bool has_checkpoint_ = false;
};

}  // namespace gpuimg
