#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/index.hpp"

namespace gpuimg {

// Bytes that lie together both in a file and in memory.
struct ByteRun {
  Index offset = 0;
  std::byte* data = nullptr;
  Index count = 0;
};

// Calls `copy` on all threads with pieces of the runs. One core copies at a fraction of the
// memory's speed.
void in_pieces(std::span<const ByteRun> runs, const std::function<void(const ByteRun&)>& copy);

// Bytes by position: a file, or what a decoder makes of one.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  // Gives all `count` bytes, or throws Error.
  virtual void read(Index offset, std::byte* out, Index count) = 0;
  virtual void read_runs(std::span<const ByteRun> runs) {
    for (const ByteRun& run : runs) read(run.offset, run.data, run.count);
  }
  // Whether a jump costs nothing.
  virtual bool is_random_access() const { return true; }

  std::string read_text(Index offset, Index count) {
    std::string text(count, '\0');
    read(offset, reinterpret_cast<std::byte*>(text.data()), count);
    return text;
  }
};

class ByteSink {
 public:
  virtual ~ByteSink() = default;
  // Takes all `count` bytes, or throws Error.
  virtual void write(Index offset, const std::byte* data, Index count) = 0;
  virtual void write_runs(std::span<const ByteRun> runs) {
    for (const ByteRun& run : runs) write(run.offset, run.data, run.count);
  }
  // Some file systems report a full disk only here.
  virtual void close() = 0;

  void write_text(Index offset, std::string_view text) {
    write(offset, reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
  }
};

// Bytes that are parked for a while.
class Scratch : public ByteSource, public ByteSink {
 public:
  void close() final {}
};

// Values that were decoded beforehand, from text or from single bits.
class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}

  void read(Index offset, std::byte* out, Index count) override {
    bytes_.copy(reinterpret_cast<char*>(out), count, offset);
  }

 private:
  std::string bytes_;
};

}  // namespace gpuimg
