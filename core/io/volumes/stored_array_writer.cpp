#include <algorithm>

#include "core/base/text.hpp"
#include "core/io/volumes/stored_array.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// Writes the header on closing, when the size of the data is known.
class SinkWithHeader final : public ByteSink {
 public:
  SinkWithHeader(const WriteRequest& request, const fs::path& data_file, HeaderMaker make_header)
      : make_header_(std::move(make_header)),
        data_(request.files.stage(data_file.empty() ? request.path : data_file)) {
    if (data_file.empty()) {
      data_offset_ = std::ssize(make_header_(0));
    } else {
      detached_header_.emplace(request.files.stage(request.path));
    }
  }

  void write(Index offset, const std::byte* data, Index count) override {
    write_runs({{{offset, const_cast<std::byte*>(data), count}}});
  }

  void write_runs(std::span<const ByteRun> runs) override {
    std::vector<ByteRun> moved;
    for (const auto& [offset, data, count] : runs) {
      moved.push_back({data_offset_ + offset, data, count});
      data_bytes_ = std::max(data_bytes_, offset + count);
    }
    data_.write_runs(moved);
  }

  void close() override {
    (detached_header_ ? *detached_header_ : data_).write_text(0, make_header_(data_bytes_));
    data_.close();
    if (detached_header_) detached_header_->close();
  }

 private:
  HeaderMaker make_header_;
  OutputFile data_;
  std::optional<OutputFile> detached_header_;
  Index data_offset_ = 0, data_bytes_ = 0;
};

}  // namespace

fs::path data_file_for(const fs::path& header, std::string_view extension) {
  // ITK takes a name with % for a pattern, and no header can hold a line end.
  std::string stem = replace_all(stem_of(header), "%", "_pct_");
  std::ranges::replace_if(
      stem, [](char letter) { return letter == '\n' || letter == '\r'; }, '_');
  return header.parent_path() / (stem + std::string(extension));
}

std::string data_file_entry(const fs::path& data_file) {
  const std::string name =
      replace_all(replace_all(data_file.filename().string(), "\n", " "), "\r", " ");
  // Without "./", readers would trim the first letter, or take LIST for the start of a list.
  const bool ambiguous = name.starts_with("LIST") || name.find_first_of(" \t=:") == 0;
  return ambiguous ? "./" + name : name;
}

std::unique_ptr<Writer> create_stored_array(const WriteRequest& request, const fs::path& data_file,
                                            Wrapping wrapping, HeaderMaker make_header) {
  std::unique_ptr<ByteSink> sink =
      std::make_unique<SinkWithHeader>(request, data_file, std::move(make_header));
  if (request.options.compress) {
    sink = make_deflating_sink(std::move(sink), 0, wrapping,
                               request.options.scratch_for(request.path));
  }
  return make_raw_writer(std::move(sink), request.info,
                         RawLayout::dense(request.info, {Axis::channel}));
}

}  // namespace gpuimg
