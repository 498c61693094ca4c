#include <unistd.h>

#include <fstream>
#include <random>

#include "core/backend/jpeg_check.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/io/files/file.hpp"
#include "core/io/image_io.hpp"
#include "core/io/metadata_keys.hpp"
#include "tests/catch.hpp"

namespace gpuimg {
namespace {
namespace fs = std::filesystem;
using namespace std::string_literals;

const Warn no_warning = [](const std::string& warning) { FAIL(warning); };

struct JpegFile {
  fs::path path = fs::temp_directory_path() / ("gpuimg-" + std::to_string(getpid()) + ".jpg");
  ImageInfo info{.extent = {37, 23}, .channels = 3, .colour = ColourModel::rgb};

  ~JpegFile() {
    std::error_code ignored;
    fs::remove(path, ignored);
  }

  std::string written_by(const std::function<void(Writer&)>& write) const {
    StagedFiles files;
    const auto writer = create_writer(path, info, {}, files, no_warning);
    write(*writer);
    writer->finish();
    files.commit();
    InputFile file(path);
    return file.read_text(0, file.size());
  }

  Pixels pixels(std::vector<std::byte>& values, Index rows) const {
    values.resize(info.extent.x * rows * info.channels);
    return Pixels::dense(values.data(), info.type, ChannelLayout::interleaved,
                         {info.extent.x, rows}, info.channels);
  }

  std::string noise() const {
    std::vector<std::byte> values;
    const Pixels all = pixels(values, info.extent.y);
    std::mt19937 random(7);
    for (std::byte& value : values) value = static_cast<std::byte>(random());
    return written_by([&](Writer& writer) { writer.write(Box::whole(info.extent), all); });
  }

  std::string stream_of(const std::string& bytes) const {
    std::ofstream(path, std::ios::binary) << bytes;
    const auto reader = open_reader(path, {}, no_warning);
    const CodedJpeg* coded = reader->coded_jpeg();
    if (coded == nullptr) return {};
    const auto cpu = make_cpu_backend({.host_bytes = 1 << 30});
    JpegCheck check(*cpu, [](const HuffmanWalk& walk, Index pieces) {
      for (Index piece = 0; piece < pieces; ++piece) walk(piece);
    });
    return std::string(check.sound_part(*coded));
  }
};

std::string inserted(std::string bytes, std::size_t at, const std::string& more) {
  return bytes.insert(at, more);
}

TEST_CASE_METHOD(JpegFile, "a JPEG's stream ends with its first image, and is whole", "[jpeg]") {
  info.channels = GENERATE(1, 3);
  const std::string whole = noise();
  CHECK(stream_of(whole) == whole);
  CHECK(stream_of(whole + whole) == whole);
  for (const std::size_t cut : {1, 2, 100}) {
    CHECK(stream_of(whole.substr(0, whole.size() - cut)).empty());
  }
  for (const std::string& marker : {"\xFF\xD0"s, "\xFF\xDA"s, "\xFF\x37"s}) {
    CHECK(stream_of(inserted(whole, whole.size() - 2, marker)).empty());
  }
}

TEST_CASE_METHOD(JpegFile, "a JPEG's stream has all its restart markers in order", "[jpeg]") {
  // Three copies of a picture of one block, with a restart after each.
  info = {.extent = {8, 8}};
  std::string one = noise();
  const std::size_t start = one.find("\xFF\xDA") + 10;
  const std::string block = one.substr(start, one.size() - 2 - start);
  one[one.find("\xFF\xC0") + 8] = 24;
  const auto is_given = [&](const std::string& more) {
    return !stream_of(inserted(inserted(one, one.size() - 2, more), 2, "\xFF\xDD\0\x04\0\x01"s))
                .empty();
  };
  CHECK(is_given("\xFF\xD0" + block + "\xFF\xD1" + block));
  CHECK_FALSE(is_given("\xFF\xD0" + block));
  CHECK_FALSE(is_given("\xFF\xD0\xFF\xD1" + block));
  CHECK_FALSE(is_given("\xFF\xD1" + block + "\xFF\xD0" + block));
  CHECK_FALSE(is_given("\xFF\xD0" + block + "\xFF\xD1" + block + "\xFF\xD2" + block));
}

TEST_CASE_METHOD(JpegFile, "a JPEG that libjpeg finds damaged has no stream", "[jpeg]") {
  info.extent = {120, 90};
  const std::string whole = noise();
  REQUIRE(stream_of(whole) == whole);
  const std::size_t start = whole.find("\xFF\xDA") + 14;
  std::mt19937 random(3);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string bytes = whole;
    const std::size_t length = 1 + random() % 200;
    const std::size_t at = start + random() % (whole.size() - start - length - 2);
    bytes.replace(at, length, trial % 3 == 0 ? 0 : length,
                  static_cast<char>(trial % 3 == 1 ? 0 : random()));
    const bool has_stream = !stream_of(bytes).empty();
    try {
      std::vector<std::byte> values;
      open_reader(path, {}, no_warning)
          ->read(Box::whole(info.extent), pixels(values, info.extent.y));
    } catch (const Error&) {
      ++refused;
      CHECK_FALSE(has_stream);
    }
  }
  CHECK(refused > 100);
}

TEST_CASE_METHOD(JpegFile, "only a plain JPEG has a stream", "[jpeg]") {
  std::string bytes = noise();
  const std::size_t frame = bytes.find("\xFF\xC0");
  SECTION("progressive") { bytes[frame + 1] = '\xC2'; }
  SECTION("arithmetic") { bytes[frame + 1] = '\xC9'; }
  SECTION("far larger than its data") { bytes[frame + 5] = '\x7F'; }
  SECTION("RGB") { bytes.replace(2, 18, "\xFF\xEE\0\x0E"s + "Adobe\0\x64\0\0\0\0\0"s); }
  CHECK(stream_of(bytes).empty());
}

TEST_CASE_METHOD(JpegFile, "another encoder's JPEG gets our metadata for its own", "[jpeg]") {
  std::string foreign = noise();
  foreign.insert(foreign.find("\xFF\xC0"), "\xFF\xFE\0\x04hi\xFF\xFF\xE5\0\x02"s);
  info.metadata = {{metadata_key::orientation, "6"}, {metadata_key::comment, "ours"}};
  const auto splice = [&](Writer& writer) {
    REQUIRE(writer.takes_jpeg_stream());
    writer.write_jpeg_stream(std::as_bytes(std::span(foreign)));
  };
  CHECK(written_by(splice) == noise());
  foreign.resize(100);
  CHECK_THROWS_AS(written_by(splice), Error);
}

TEST_CASE_METHOD(JpegFile, "a JPEG's rows come in any order", "[jpeg]") {
  noise();
  const auto reader = open_reader(path, {}, no_warning);
  std::vector<std::byte> all, part;
  reader->read(Box::whole(info.extent), pixels(all, info.extent.y));
  for (const Range rows : {Range{20, 23}, {0, 9}, {5, 18}, {6, 7}, {2, 4}, {17, 23}, {0, 23}}) {
    reader->read({{0, info.extent.x}, rows, {0, 1}}, pixels(part, rows.size()));
    CHECK(std::equal(part.begin(), part.end(), all.begin() + rows.begin * info.extent.x * 3));
  }
}

}  // namespace
}  // namespace gpuimg
