#pragma once

#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core/flow/source.hpp"
#include "core/io/files/staged_files.hpp"

namespace gpuimg {

struct Shard {
  Index index = 0, count = 1;
};

// A shard's part of all frames of `whole`, made of `grain`. It may have no frames. Halves are cut
// across the longest axis, which keeps halos small.
Box share_of(Box whole, Extent grain, Shard shard);

// What a search found in one block. Lists are taken in the order in which they were put.
struct BlockRecord {
  std::string bytes;
  std::size_t taken = 0;

  template <class T>
  void put(const std::vector<T>& values) {
    static_assert(std::is_trivially_copy_constructible_v<T>);
    const std::size_t count = values.size();
    bytes.append(reinterpret_cast<const char*>(&count), sizeof count);
    if (count > 0) bytes.append(reinterpret_cast<const char*>(values.data()), count * sizeof(T));
  }
  template <class T>
  void append_to(std::vector<T>& values) {
    std::size_t count = 0;
    std::memcpy(&count, take(1, sizeof count), sizeof count);
    const char* const first = take(count, sizeof(T));
    values.resize(values.size() + count);
    if (count > 0)
      std::memcpy(static_cast<void*>(&values[values.size() - count]), first, count * sizeof(T));
  }

 private:
  const char* take(std::size_t count, std::size_t size);
};

// The finished blocks of one output, which outlast a run and are shared by its shards. They lie in
// a hidden folder beside it. Each appears by one rename, so nodes need no locks. Blocks may have
// any size, so runs may differ in their memory and number. All of this throws FileError.
class Checkpoints {
 public:
  struct Run {
    std::filesystem::path output;
    std::string settings;  // All that the output depends on, as "name=value;" for each.
    std::optional<Shard> shard;
    bool resumes = false;
  };

  static bool exist_for(const std::filesystem::path& output);
  // For an output that is up to date: what a run that was killed at its very end has left.
  static void remove_spent(const std::filesystem::path& output);

  // `whole` has all the frames.
  Checkpoints(Run run, const Box& whole);
  Checkpoints(const Checkpoints&) = delete;
  Checkpoints& operator=(const Checkpoints&) = delete;
  // After a failure, they stay only for a run that asked for them.
  ~Checkpoints();

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path store() const { return folder_ / "store"; }
  const std::filesystem::path& workshop() const { return workshop_; }  // This run's own.
  bool is_shared() const { return run_.shard.has_value(); }

  // The boxes that cover what is not finished of `part`, in file order.
  std::vector<Box> missing(const Box& part, const Demand& demand) const;
  Index count_in(const Box& part) const;
  void save(const Box& box, const BlockRecord& record);

  // Whether this run is the one to end the job. The rest is for that run only: from then on, no two
  // finished boxes overlap, which may leave a few missing.
  bool claim_end();
  std::vector<Box> finished(Index frame) const;  // In file order.
  BlockRecord load(const Box& box) const;
  void forget(const Box& box);
  // For a store, whose records are its writer's receipts: a lost power or a purge may have cost
  // files.
  void forget_damaged();

 private:
  struct Finished {
    Box box;
    std::string name;
  };
  using Corner = std::array<Index, 4>;  // Frame, z, y and x.

  void open();
  bool create() const;
  void list();
  void note(const Box& box, const std::string& name);
  void drop_overlaps();
  std::vector<Box> gaps(const Box& part) const;

  Run run_;
  Box whole_;
  bool has_claimed_ = false;
  std::string who_;
  std::filesystem::path folder_, workshop_;
  std::multimap<Corner, Finished> finished_;  // Each of one frame.
};

}  // namespace gpuimg
