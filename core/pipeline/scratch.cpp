#include "core/pipeline/scratch.hpp"

#include <algorithm>

#include "core/io/scratch_file.hpp"

namespace gpuimg {
namespace {

class InMemory final : public Scratch {
 public:
  explicit InMemory(Buffer memory) : memory_(std::move(memory)) {}
  void write(Index offset, const std::byte* data, Index count) override {
    std::copy_n(data, count, memory_.get() + offset);
  }
  void read(Index offset, std::byte* out, Index count) override {
    std::copy_n(memory_.get() + offset, count, out);
  }

 private:
  Buffer memory_;
};

class OnDisk final : public Scratch {
 public:
  explicit OnDisk(const std::filesystem::path& folder) : file_(folder) {}
  void write(Index offset, const std::byte* data, Index count) override {
    file_.write(offset, data, count);
  }
  void read(Index offset, std::byte* out, Index count) override { file_.read(offset, out, count); }

 private:
  ScratchFile file_;
};

}  // namespace

std::unique_ptr<Scratch> make_scratch(Index bytes, Index& spare_bytes, MemoryPool& host,
                                      const std::filesystem::path& folder) {
  if (bytes > spare_bytes) return std::make_unique<OnDisk>(folder);
  spare_bytes -= bytes;
  return std::make_unique<InMemory>(host.allocate(bytes));
}

}  // namespace gpuimg
