#include "core/batch/shared_output.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <fstream>
#include <utility>
#include <vector>

namespace gpuimg {
namespace {

constexpr std::size_t buffered_bytes = 1 << 20;

// A piece is a line with a tag and the digest, and then for each record a line "KEY BYTES" and its
// text.
struct Piece {
  std::ifstream stream;
  Index key = 0, bytes = 0;

  bool advance() { return stream >> key >> bytes && bytes >= 0 && stream.ignore(); }
};

}  // namespace

SharedOutput::SharedOutput(std::filesystem::path path, std::string header,
                           std::optional<Shard> shard, std::string digest)
    : path_(std::move(path)),
      header_(std::move(header)),
      first_line_("gpuimg-piece 1 " + std::move(digest)),
      waiting_(shard ? first_line_ + "\n" : header_),
      shard_(shard),
      staged_(path_) {
  blaming(path_, [&] { file_.emplace(staged_.stage(shard ? piece(shard->index) : path_)); });
}

std::filesystem::path SharedOutput::piece(Index index) const {
  return path_.parent_path() / fmt::format("{}{}.{}-of-{}", own_file_prefix,
                                           path_.filename().string(), index, shard_.value().count);
}

void SharedOutput::add(Index key, std::string_view text) {
  if (shard_) waiting_ += fmt::format("{} {}\n", key, text.size());
  waiting_ += text;
  if (waiting_.size() > buffered_bytes)
    blaming(path_, [&] { file_.value().append(std::exchange(waiting_, "")); });
}

bool SharedOutput::commit() {
  return blaming(path_, [&] {
    file_.value().append(waiting_);
    file_.value().close();
    staged_.commit();
    return !shard_ || merge();
  });
}

bool SharedOutput::merge() const {
  struct Record {
    Index key, piece, offset, bytes;
  };
  // One piece is open at a time, since there may be more shards than a process may open files.
  std::vector<Record> records;
  for (Index index = 0; index < shard_.value().count; ++index) {
    Piece own{std::ifstream(piece(index), std::ios::binary)};
    if (std::string line; !std::getline(own.stream, line) || line != first_line_) return false;
    for (; own.advance(); own.stream.ignore(own.bytes))
      records.push_back({own.key, index, own.stream.tellg(), own.bytes});
  }
  std::ranges::stable_sort(records, {}, &Record::key);
  SharedOutput whole(path_, header_, std::nullopt, "");
  std::ifstream stream;
  for (Index open = -1; const Record& record : records) {
    if (std::exchange(open, record.piece) != record.piece)
      stream = std::ifstream(piece(open), std::ios::binary);
    std::string text(record.bytes, '\0');
    if (!stream.seekg(record.offset).read(text.data(), record.bytes)) return false;
    whole.add(record.key, text);
  }
  return whole.commit();
}

}  // namespace gpuimg
