#include <algorithm>

#include "core/io/files/deflate.hpp"
#include "core/io/nifti/nifti.hpp"
#include "core/io/nifti/pair.hpp"
#include "core/io/nifti/transforms.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

const NiftiType& type_for(const ImageInfo& info) {
  const auto find = [&](ColourModel colour) {
    return std::ranges::find_if(nifti_types, [&](const NiftiType& type) {
      return type.type == info.type && type.colour == colour;
    });
  };
  const auto* const coloured = find(info.colour);
  return coloured != nifti_types.end() ? *coloured : *find(ColourModel::none);
}

void set_shape(const ImageInfo& info, Index channels, NiftiHeader& header) {
  nifti_2_header& fields = header.fields;
  Index old_channels = 1;
  for (int axis = 5; axis <= fields.dim[0]; ++axis) {
    old_channels *= std::max<Index>(Index{fields.dim[axis]}, 1);
  }
  if (fields.dim[0] == 0 || channels != old_channels) {
    fields.dim[0] = std::min<Index>(Index{fields.dim[0]}, 4);
    fields.dim[5] = channels, fields.dim[6] = 1, fields.dim[7] = 1;
    fields.intent_code = channels > 1 ? NIFTI_INTENT_VECTOR : NIFTI_INTENT_NONE;
  }
  const std::array sizes{info.extent.x, info.extent.y, info.extent.z, info.frames};
  for (int axis = 1; axis <= 4; ++axis) fields.dim[axis] = sizes.at(axis - 1);
  const Index needed = channels > 1                                    ? 5
                       : info.frames > 1                               ? 4
                       : info.extent.z > 1 || info.geometry.spacing[2] ? 3
                                                                       : 2;
  fields.dim[0] = std::max(Index{fields.dim[0]}, needed);
  if (std::ranges::max(sizes) > INT16_MAX) header.version = 2;
}

// A crop or a resize may have outdated these.
void mend_times(const ImageInfo& info, nifti_2_header& fields) {
  fields.toffset += real(info.skipped_frames) * fields.pixdim[4];
  const int slice_axis =
      DIM_INFO_TO_SLICE_DIM(fields.dim_info) > 0 ? DIM_INFO_TO_SLICE_DIM(fields.dim_info) : 3;
  if (slice_axis > fields.dim[0] || fields.dim[slice_axis] == info.extent[slice_axis - 1]) return;
  fields.slice_code = NIFTI_SLICE_UNKNOWN;
  fields.slice_start = fields.slice_end = 0;
}

NiftiHeader header_for(const ImageInfo& info, const Warn& warn) {
  const std::optional<NiftiHeader> carried = carried_nifti_header(info);
  NiftiHeader header = carried.value_or(NiftiHeader{});
  const NiftiType& type = type_for(info);
  const Index colours = type.colour == ColourModel::none ? 1 : info.channels;
  mend_times(info, header.fields);
  set_shape(info, info.channels / colours, header);
  header.fields.datatype = static_cast<std::int16_t>(type.code);
  header.fields.bitpix = static_cast<std::int16_t>(8 * size_of(info.type) * colours);
  header.fields.scl_slope = 1;
  header.fields.scl_inter = 0;
  if (carried) {
    update_nifti_geometry(info.geometry, header.fields, warn);
  } else {
    set_nifti_geometry(info.geometry, header.fields, warn);
  }
  return header;
}

std::unique_ptr<ByteSink> open_sink(const fs::path& path, const WriteRequest& request) {
  const fs::path staged = request.files.stage(path);
  auto file = std::make_unique<OutputFile>(staged);
  if (!image_extension(path).ends_with(".gz")) return file;
  return make_deflating_sink(std::move(file), 0, Wrapping::gzip,
                             request.options.scratch_for(staged));
}

}  // namespace

std::unique_ptr<Writer> create_nifti(const WriteRequest& request) {
  const ImageInfo& info = request.info;
  const std::optional<NiftiPair> pair = nifti_pair_to_write(request.path);
  const std::string header = encode_nifti_header(header_for(info, request.warn), pair.has_value());
  RawLayout layout =
      nifti_layout(info, type_for(info).colour != ColourModel::none, /*swapped=*/false);
  auto sink = open_sink(pair ? pair->header : request.path, request);
  sink->write_text(0, header);
  if (pair) {
    sink->close();
    sink = open_sink(pair->data, request);
  } else {
    layout.offset = std::ssize(header);
  }
  return make_raw_writer(std::move(sink), info, layout);
}

}  // namespace gpuimg
