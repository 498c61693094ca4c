#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.hpp"
#include "core/io/files/bytes.hpp"

namespace gpuimg {

// Of the bytes that have been read from an input's files.
using ByteCounter = std::shared_ptr<std::atomic<Index>>;

class InputFile final : public ByteSource {
 public:
  // Refuses all but an ordinary, readable file with something in it.
  explicit InputFile(const std::filesystem::path& path, ByteCounter counter = {});
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() override;

  void read(Index offset, std::byte* out, Index count) override {
    read_runs({{{offset, out, count}}});
  }
  void read_runs(std::span<const ByteRun> runs) override;
  // Another file of the same input.
  std::shared_ptr<InputFile> open_partner(const std::filesystem::path& path) const {
    return std::make_shared<InputFile>(path, counter_);
  }
  void count_as_read(Index bytes) const {
    if (counter_) *counter_ += bytes;
  }
  // Throws unless the file is long enough for `count` bytes from `offset` on.
  void require(Index offset, Index count) const;
  Index size() const { return size_; }
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
  Index size_ = 0;
  ByteCounter counter_;
};

class OutputFile final : public ByteSink {
 public:
  // Opens the empty file that StagedFiles has made.
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  void write(Index offset, const std::byte* data, Index count) override;
  void write_runs(std::span<const ByteRun> runs) override;
  void append(std::string_view text);  // After what was appended before.
  void close() override;
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  Index appended_ = 0;
};

// For content that breaks the rules of its format.
Error damaged_file(std::string_view cause);
Error write_failure(int error_number);

// Bytes parked on disk. The file has no name, so it goes with the process however that ends.
class ScratchFile final : public Scratch {
 public:
  explicit ScratchFile(const std::filesystem::path& folder);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() override;

  void write(Index offset, const std::byte* data, Index count) override;
  void write_runs(std::span<const ByteRun> runs) override;
  void read(Index offset, std::byte* out, Index count) override {
    read_runs({{{offset, out, count}}});
  }
  void read_runs(std::span<const ByteRun> runs) override;

 private:
  std::string folder_;
  int descriptor_;
};

}  // namespace gpuimg
