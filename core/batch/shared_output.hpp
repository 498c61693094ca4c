#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include "core/batch/shard.hpp"
#include "core/io/files/file.hpp"

namespace gpuimg {

// One text file that all shards of a run make together. Each writes its records to a hidden piece
// beside it, and the run that finds all the pieces merges them. The pieces stay, so that one shard
// can be run again. With no shard, the file is written at once. All of this throws FileError.
class SharedOutput {
 public:
  // Pieces belong together if they have the same `digest`, which is one word.
  SharedOutput(std::filesystem::path path, std::string header, std::optional<Shard> shard,
               std::string digest);

  // The file has its records in the order of their keys, which must not fall from call to call.
  void add(Index key, std::string_view text);
  // Returns whether the file itself has been written.
  bool commit();

 private:
  std::filesystem::path piece(Index index) const;
  bool merge() const;

  std::filesystem::path path_;
  std::string header_, first_line_, waiting_;
  std::optional<Shard> shard_;
  StagedFiles staged_;
  std::optional<OutputFile> file_;
};

}  // namespace gpuimg
