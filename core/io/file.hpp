#pragma once

#include <filesystem>

#include "core/error.hpp"
#include "core/io/bytes.hpp"

namespace gpuimg {

class InputFile final : public ByteSource {
 public:
  // Refuses all but an ordinary, readable file with something in it.
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() override;

  void read(Index offset, std::byte* out, Index count) override;
  // Throws unless the file is long enough for `count` bytes from `offset` on.
  void require(Index offset, Index count) const;
  Index size() const { return size_; }
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
  Index size_ = 0;
};

class OutputFile final : public ByteSink {
 public:
  // Opens the empty file that StagedFiles has made.
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  void write(Index offset, const std::byte* data, Index count) override;
  void append(std::string_view text);  // After what was appended before.
  void close() override;
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  Index appended_ = 0;
};

// These move all `count` bytes, or throw Error.
void read_at(int descriptor, Index offset, std::byte* out, Index count);
void write_at(int descriptor, Index offset, const std::byte* data, Index count);

// For content that breaks the rules of its format.
Error damaged_file(std::string_view cause);
Error write_failure(int error_number);

}  // namespace gpuimg
