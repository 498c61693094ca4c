#include "core/batch/shared_output.hpp"

#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <utility>
#include <vector>

namespace gpuimg {
namespace {

constexpr std::size_t buffered_bytes = 1 << 20;
constexpr Index checkpoint_key = -1, end_key = -2;

// A piece is a line with a tag and the digest, and then for each record a line "KEY BYTES" and its
// text.
struct Record {
  Index key = 0, piece = 0, offset = 0, bytes = 0;

  std::optional<std::string> text_in(std::ifstream& stream) const {
    std::string text(bytes, '\0');
    return stream.seekg(offset).read(text.data(), bytes) ? std::optional(std::move(text))
                                                         : std::nullopt;
  }
};

// Up to the first that is cut short. There are none where the piece starts with another line.
std::vector<Record> records_in(const std::filesystem::path& piece, Index index,
                               const std::string& first_line) {
  std::vector<Record> records;
  std::ifstream stream(piece, std::ios::binary);
  if (std::string line; !std::getline(stream, line) || line != first_line) return records;
  for (Record record{.piece = index};
       stream >> record.key >> record.bytes && record.bytes >= 0 && stream.get() == '\n';) {
    record.offset = stream.tellg();
    if (record.bytes > 0 && stream.ignore(record.bytes).gcount() < record.bytes) break;
    records.push_back(record);
  }
  return records;
}

}  // namespace

SharedOutput::SharedOutput(std::filesystem::path path, std::optional<Shard> shard,
                           const std::string& digest, bool resumes)
    : path_(std::move(path)),
      first_line_("gpuimg-piece 1 " + digest),
      waiting_(first_line_ + "\n"),
      shard_(shard.value_or(Shard{})) {
  const std::filesystem::path own = piece(shard_.index);
  blaming(path_, [&] {
    StagedFiles trial(path_);
    trial.stage(path_);  // Makes the folder, or says why nothing can be written there.
    std::ofstream(own, std::ios::app).close();
    file_.emplace(own);
    if (flock(lock_.emplace(own).descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      throw Error("another run is writing it; wait for that one, or choose another name");
    std::vector<Record> records = resumes ? records_in(own, 0, first_line_) : std::vector<Record>{};
    std::erase_if(records, [](const Record& record) { return record.key != checkpoint_key; });
    if (!records.empty()) {
      std::ifstream stream(own, std::ios::binary);
      resumed_state_ = records.back().text_in(stream).value_or("");
      written_ = records.back().offset + records.back().bytes;
      waiting_.clear();
      has_checkpoint_ = true;
    }
    std::filesystem::resize_file(own, written_);
  });
}

SharedOutput::~SharedOutput() {
  if (std::error_code ignored; shard_.count == 1 && !has_checkpoint_)
    std::filesystem::remove(piece(0), ignored);
}

std::filesystem::path SharedOutput::piece(Index index) const {
  return path_.parent_path() / fmt::format("{}{}.{}-of-{}", own_file_prefix,
                                           path_.filename().string(), index, shard_.count);
}

void SharedOutput::add(Index key, std::string_view text) {
  waiting_.append(fmt::format("{} {}\n", key, text.size())).append(text);
  if (waiting_.size() > buffered_bytes) flush();
}

void SharedOutput::checkpoint(std::string_view state) {
  add(checkpoint_key, state);
  flush();
  has_checkpoint_ = true;
}

void SharedOutput::flush() {
  blaming(path_, [&] { file_.value().write_text(written_, waiting_); });
  written_ += std::ssize(std::exchange(waiting_, ""));
}

bool SharedOutput::finish(std::string_view header, StagedFiles& files, const Visit& visit) {
  add(end_key, "");
  flush();
  return blaming(path_, [&] {
    file_.value().close();
    // One piece is open at a time, since there may be more shards than a process may open files.
    std::vector<Record> records;
    for (Index index = 0; index < shard_.count; ++index) {
      const std::vector<Record> own = records_in(piece(index), index, first_line_);
      if (own.empty() || own.back().key != end_key) return false;
      std::ranges::copy_if(own, std::back_inserter(records),
                           [](const Record& record) { return record.key >= 0; });
    }
    std::ranges::stable_sort(records, {}, &Record::key);
    OutputFile whole(files.stage(path_));
    std::string waiting(header);
    std::ifstream stream;
    for (Index open = -1; const Record& record : records) {
      if (std::exchange(open, record.piece) != record.piece)
        stream = std::ifstream(piece(open), std::ios::binary);
      const std::optional<std::string> text = record.text_in(stream);
      if (!text) return false;  // That shard has begun again, and will merge when it ends.
      if (visit) visit(record.key, *text);
      if (waiting.append(*text).size() > buffered_bytes) whole.append(std::exchange(waiting, ""));
    }
    whole.append(waiting);
    whole.close();
    return true;
  });
}

}  // namespace gpuimg
