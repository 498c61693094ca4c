#include "core/io/numpy/npy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/numpy/npy_header.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace {

std::vector<Index> shape_of(const ImageInfo& info) {
  const auto [x, y, z] = info.extent;
  if (const Index volumes = info.frames * info.channels; volumes > 1) return {volumes, z, y, x};
  return z > 1 ? std::vector{z, y, x} : std::vector{y, x};
}

}  // namespace

std::unique_ptr<Reader> open_npy(const ReadRequest& request) {
  InputFile& file = *request.file;
  const NpyHeader header = read_npy_header(file, file.size());
  ImageInfo info{.type = header.type};

  std::vector<Index> sizes = header.shape;
  if (sizes.empty() || sizes.size() > 4) {
    throw Error(
        fmt::format("the array has {} dimensions; reshape it to (y, x), (z, y, x) or (t, z, y, x)",
                    sizes.size()));
  }
  std::ranges::reverse(sizes);
  std::vector order{Axis::x, Axis::y, Axis::z, Axis::frame};
  order.resize(sizes.size());
  if (header.fortran_order) std::ranges::reverse(order);
  sizes.resize(4, 1);
  info.extent = {sizes[0], sizes[1], sizes[2]};
  info.frames = sizes[3];

  require_data(file, header.data_offset, stored_bytes(info), request.warn);
  RawLayout layout = RawLayout::dense(info, order);
  layout.offset = header.data_offset;
  layout.big_endian = header.big_endian;
  return make_raw_reader(request.file, info, layout);
}

std::unique_ptr<Writer> create_npy(const WriteRequest& request) {
  const ImageInfo& info = request.info;
  if (info.channels > 1) {
    request.warn(fmt::format(
        ".npy has no channel axis, so the {} channels are written as frames: shape ({}, {}, {}, "
        "{})",
        info.channels, info.frames * info.channels, info.extent.z, info.extent.y, info.extent.x));
  }
  const std::string header = format_npy_header(info.type, shape_of(info));
  auto file = std::make_unique<OutputFile>(request.files.stage(request.path));
  file->write_text(0, header);
  RawLayout layout = RawLayout::dense(info);
  layout.offset = std::ssize(header);
  return make_raw_writer(std::move(file), info, layout);
}

}  // namespace gpuimg
