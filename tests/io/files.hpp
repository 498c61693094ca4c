#pragma once

#include <cstring>
#include <fstream>
#include <functional>
#include <random>

#include "core/io/image_io.hpp"
#include "tests/catch.hpp"

// What the tests of formats share.
namespace gpuimg {

// Values as bytes, x fastest, then y, z, channel and frame.
struct TestImage {
  ImageInfo info;
  std::string values;
};

template <class Value>
std::string bytes_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

inline TestImage random_picture(const ImageInfo& info) {
  std::mt19937 random(7);
  std::string values(info.extent.voxels() * info.channels * info.frames * size_of(info.type), 0);
  // Without bit 6, no float is a NaN, whose payload a codec may change.
  for (char& byte : values)
    byte = static_cast<char>(random() & (is_float(info.type) ? 0xBF : 0xFF));
  return {info, values};
}

inline ImageInfo flat(Index channels, PixelType type, Extent extent = {37, 23}) {
  const std::array colours{ColourModel::none, ColourModel::grey_alpha, ColourModel::rgb,
                           ColourModel::rgba, ColourModel::none};
  return {.extent = extent, .channels = channels, .type = type, .colour = colours.at(channels - 1)};
}

// A block's memory, with a gap after each plane, as the pipeline's cropped views have.
class BoxBuffer {
 public:
  BoxBuffer(const ImageInfo& info, ChannelLayout layout, const Box& block)
      : block_(block), info_(info) {
    Extent padded = block.extent();
    padded.y += block.z.begin % 2;
    memory_.resize(padded.voxels() * info.channels * size_of(info.type));
    pixels = Pixels::dense(memory_.data(), info.type, layout, padded, info.channels)
                 .crop({0, padded.z}, {0, block.y.size()});
  }

  // Calls `visit(value in the block, its offset in TestImage::values, its size)`.
  void for_each_value(const std::function<void(std::byte*, Index, Index)>& visit) const {
    const Index size = size_of(info_.type);
    for (Index channel = 0; channel < info_.channels; ++channel) {
      for (Index z = block_.z.begin; z < block_.z.end; ++z) {
        const Index plane = (block_.frame * info_.channels + channel) * info_.extent.z + z;
        for (Index y = block_.y.begin; y < block_.y.end; ++y) {
          std::byte* row = pixels.row(channel, z - block_.z.begin, y - block_.y.begin);
          for (Index x = block_.x.begin; x < block_.x.end; ++x) {
            visit(row + (x - block_.x.begin) * pixels.step() * size,
                  ((plane * info_.extent.y + y) * info_.extent.x + x) * size, size);
          }
        }
      }
    }
  }

  Pixels pixels;

 private:
  Box block_;
  const ImageInfo& info_;
  std::vector<std::byte> memory_;
};

// A scratch folder, and the warnings given about its files.
class Files {
 public:
  Files() {
    std::string name = std::filesystem::temp_directory_path() / "gpuimg-io-XXXXXX";
    REQUIRE(mkdtemp(name.data()));
    folder = name;
  }
  ~Files() { std::filesystem::remove_all(folder); }

  void put(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
  }
  std::string get(const std::string& name) const {
    std::ifstream file(folder / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  // Writes the first plane in blocks of five rows, and the others in one.
  void save(const std::string& name, const TestImage& picture, const WriteOptions& options = {}) {
    const Extent extent = picture.info.extent;
    StagedFiles staged;
    const auto writer = create_writer(folder / name, picture.info, options, staged, warn_);
    const auto write = [&](const Box& block) {
      const BoxBuffer buffer(picture.info, writer->layout(), block);
      buffer.for_each_value([&](std::byte* value, Index offset, Index size) {
        std::memcpy(value, &picture.values[offset], size);
      });
      writer->write(block, buffer.pixels);
    };
    for (Index frame = 0; frame < picture.info.frames; ++frame) {
      for (Index y = 0; y < extent.y; y += 5)
        write({{0, extent.x}, {y, std::min(y + 5, extent.y)}, {0, 1}, frame});
      if (extent.z > 1) write({{0, extent.x}, {0, extent.y}, {1, extent.z}, frame});
    }
    writer->finish();
    staged.commit();
  }

  // Reads the whole, and checks that random blocks in random order agree with it.
  TestImage load(const std::string& name, const RawOptions& raw = {}) {
    const auto reader = open_reader(folder / name, {raw}, warn_);
    TestImage picture = random_picture(reader->info());
    const ImageInfo& info = picture.info;
    const auto read_into = [&](std::string& values, const Box& block) {
      const BoxBuffer buffer(info, reader->layout(), block);
      reader->read(block, buffer.pixels);
      buffer.for_each_value([&](const std::byte* value, Index offset, Index size) {
        std::memcpy(&values[offset], value, size);
      });
    };
    for (Index frame = 0; frame < info.frames; ++frame) {
      read_into(picture.values, Box::whole(info.extent, frame));
    }
    std::mt19937 random(11);
    const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
    const auto some_of = [&](Index size) {
      const Index begin = below(size);
      return Range{begin, begin + 1 + below(size - begin)};
    };
    for (int i = 0; i < 12; ++i) {
      std::string again = picture.values;
      read_into(again, {i % 2 == 0 ? some_of(info.extent.x) : Range{0, info.extent.x},
                        some_of(info.extent.y), some_of(info.extent.z), below(info.frames)});
      REQUIRE((again == picture.values));
    }
    return picture;
  }

  void check_round_trip(const std::string& name, const ImageInfo& info) {
    CAPTURE(name, info.channels, name_of(info.type));
    const TestImage picture = random_picture(info);
    save(name, picture);
    const TestImage back = load(name);
    CHECK(back.info.extent == info.extent);
    CHECK(back.info.channels == info.channels);
    CHECK(back.info.frames == info.frames);
    CHECK(back.info.type == info.type);
    CHECK(back.info.colour == info.colour);
    CHECK((back.values == picture.values));
  }

  // The action must fail with one line, "cause; remedy", that has `words` in it.
  static void check_error(const std::function<void()>& action, const std::string& words) {
    std::string message = "no error";
    try {
      action();
    } catch (const Error& error) {
      message = error.what();
    }
    CAPTURE(message, words);
    CHECK(message.find(words) != std::string::npos);
    CHECK(message.find("; ") != std::string::npos);
    CHECK(message.find('\n') == std::string::npos);
  }
  void check_refused(const std::string& name, const std::string& words,
                     const RawOptions& raw = {}) {
    CAPTURE(name);
    check_error([&] { load(name, raw); }, words);
  }

  std::filesystem::path folder;
  std::vector<std::string> warnings;

 private:
  Warn warn_ = [this](const std::string& text) { warnings.push_back(text); };
};

}  // namespace gpuimg
