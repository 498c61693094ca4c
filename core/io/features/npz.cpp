#include "core/io/features/npz.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/image/visit_type.hpp"
#include "core/io/features/values.hpp"
#include "core/io/features/zip.hpp"
#include "core/io/numpy/npy_header.hpp"

namespace gpuimg {
namespace {

constexpr std::array<std::pair<std::string_view, float Keypoint::*>, 5> keypoint_arrays{
    {{"x", &Keypoint::x},
     {"y", &Keypoint::y},
     {"score", &Keypoint::score},
     {"orientation", &Keypoint::angle},
     {"size", &Keypoint::size}}};

std::string member_name(std::string_view array) { return fmt::format("{}.npy", array); }

// One array of the archive, unpacked.
class Array final : ByteSource {
 public:
  Array(ZipReader& zip, std::string_view name) : name_(name) {
    if (!zip.contains(member_name(name))) {
      // minizip 4 opens an archive that is cut short, and shows the members that are left.
      throw Error(
          fmt::format("it has no array {}; save x, y, score, orientation, size and descriptors, or "
                      "copy it again if it was cut short",
                      name));
    }
    bytes_ = zip.read(member_name(name));
    header_ = read_npy_header(*this, std::ssize(bytes_));
  }

  const NpyHeader& header() const { return header_; }

  Error wrong_shape(std::string_view wanted) const {
    return Error{fmt::format("{} has the shape ({}); give it the shape ({})", name_,
                             fmt::join(header_.shape, ", "), wanted)};
  }

  // Throws unless there are `rows` times `columns` values.
  void require(Index rows, Index columns) const {
    const Index stored = (std::ssize(bytes_) - header_.data_offset) / size_of(header_.type);
    if (rows < 0 || rows > stored / columns) throw ends_early();
  }

  double at(Index i) const {
    return visit_type(header_.type, [&]<class Value>(Value) {
      std::array<char, sizeof(Value)> stored{};
      std::memcpy(stored.data(), &bytes_[header_.data_offset + i * stored.size()], stored.size());
      if (header_.big_endian) std::ranges::reverse(stored);
      return static_cast<double>(std::bit_cast<Value>(stored));
    });
  }

 private:
  Error ends_early() const { return cut_short(fmt::format("the array {} ends early", name_)); }

  void read(Index offset, std::byte* out, Index count) override {
    if (offset + count > std::ssize(bytes_)) throw ends_early();
    std::memcpy(out, &bytes_[offset], count);
  }

  std::string name_, bytes_;
  NpyHeader header_;
};

std::vector<Descriptor> read_descriptors(const Array& array) {
  const std::vector<Index>& shape = array.header().shape;
  if (shape == std::vector<Index>{0}) return {};  // What NumPy makes of an empty list.
  if (shape.size() != 2) throw array.wrong_shape("N, 128");
  check_descriptor_length(shape[1]);
  const Index rows = shape[0];
  array.require(rows, descriptor_length);
  std::vector<Descriptor> descriptors(rows);
  for (Index row = 0; row < rows; ++row) {
    for (int i = 0; i < descriptor_length; ++i) {
      descriptors[row][i] = checked_descriptor_value(
          array.at(array.header().fortran_order ? i * rows + row : row * descriptor_length + i));
    }
  }
  return descriptors;
}

template <class Value>
std::string_view bytes_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

}  // namespace

bool npz_has_descriptors(const std::filesystem::path& path) {
  return ZipReader(path).contains(member_name("descriptors"));
}

Features read_feature_npz(const std::filesystem::path& path) {
  ZipReader zip(path);
  Features features{.descriptors = read_descriptors(Array(zip, "descriptors"))};
  const Index rows = std::ssize(features.descriptors);
  features.keypoints.resize(rows);
  for (const auto& [name, member] : keypoint_arrays) {
    if (member == &Keypoint::score && !zip.contains(member_name(name))) continue;
    const Array array(zip, name);
    const std::vector<Index>& shape = array.header().shape;
    if (shape != std::vector{rows} && shape != std::vector<Index>{rows, 1}) {
      throw array.wrong_shape(fmt::format("{},", rows));
    }
    array.require(rows, 1);
    for (Index i = 0; i < rows; ++i)
      features.keypoints[i].*member = static_cast<float>(array.at(i));
  }
  std::ranges::transform(features.keypoints, features.keypoints.begin(), checked_keypoint);
  return features;
}

void write_feature_npz(const Features& features, const std::filesystem::path& path) {
  ZipWriter zip(path);
  const Index rows = std::ssize(features.keypoints);
  std::vector<float> values(rows);
  for (const auto& [name, member] : keypoint_arrays) {
    std::ranges::transform(features.keypoints, values.begin(), member);
    zip.add(member_name(name), {format_npy_header(PixelType::f32, {rows}), bytes_of(values)});
  }
  zip.add(member_name("descriptors"), {format_npy_header(PixelType::u8, {rows, descriptor_length}),
                                       bytes_of(features.descriptors)});
  zip.close();
}

}  // namespace gpuimg
