#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/memory.hpp"
#include "core/image/visit_type.hpp"
#include "core/io/files/deflate.hpp"
#include "core/io/nifti/nifti.hpp"
#include "core/io/nifti/pair.hpp"
#include "core/io/nifti/transforms.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// By content, since a .nii that was unpacked or packed often keeps its old name.
bool is_gzip(InputFile& file) { return file.size() > 2 && file.read_text(0, 3) == "\x1f\x8b\x08"; }

std::shared_ptr<InputFile> open_part(const ReadRequest& request, const fs::path& path) {
  if (path == request.path) return request.file;
  try {
    return request.file->open_partner(path);
  } catch (const Error& error) {
    throw Error(fmt::format("its partner {}: {}", path.filename().string(), error.what()));
  }
}

ImageInfo describe(const nifti_2_header& header) {
  if (header.dim[0] < 1 || header.dim[0] > 7) {
    throw damaged_file(fmt::format("its header gives {} dimensions", Index{header.dim[0]}));
  }
  const auto size = [&](int axis) -> Index {
    const Index length = axis <= header.dim[0] ? header.dim[axis] : 1;
    return length == 0 && axis > 3 ? 1 : length;  // Analyze writers leave unused axes at 0.
  };
  const int code = header.datatype;
  const auto* const type = std::ranges::find(nifti_types, code, &NiftiType::code);
  if (type == nifti_types.end()) {
    throw Error(
        fmt::format("its values are of type {}, which is not read; save them as real numbers",
                    nifti_datatype_string(code)));
  }
  ImageInfo info{.extent = {size(1), size(2), size(3)},
                 .frames = size(4),
                 .type = type->type,
                 .colour = type->colour};
  for (const int axis : {5, 6, 7}) {
    info.channels *= std::clamp<Index>(size(axis), 0, max_channels + 1);
  }
  if (info.colour != ColourModel::none) {
    if (info.channels != 1) throw Error("it has both colours and a fifth axis; split it first");
    info.channels = info.colour == ColourModel::rgb ? 3 : 4;
  }
  check_limits(info);
  return info;
}

// Applies the slope and the intercept.
class ScaledReader final : public Reader {
 public:
  ScaledReader(std::unique_ptr<Reader> stored, double slope, double intercept)
      : stored_(std::move(stored)), info_(stored_->info()), slope_(slope), intercept_(intercept) {
    info_.stored_type = info_.type;
    info_.type = holds_all_of(PixelType::f32, info_.type) ? PixelType::f32 : PixelType::f64;
  }

  const ImageInfo& info() const override { return info_; }
  ChannelLayout layout() const override { return ChannelLayout::planar; }

  bool is_random_access() const override { return stored_->is_random_access(); }

  void read(const Box& box, const Pixels& out) override {
    const PixelType stored = stored_->info().type;
    const Extent extent{out.extent.x, out.extent.y, 1};
    const HostMemory memory = allocate_host(extent.voxels() * out.channels * size_of(stored));
    const Pixels plane = Pixels::dense(memory.get(), stored, layout(), extent, out.channels);
    for (Index z = 0; z < box.z.size(); ++z) {
      stored_->read({box.x, box.y, {box.z.begin + z, box.z.begin + z + 1}, box.frame}, plane);
      for (Index channel = 0; channel < out.channels; ++channel) {
        visit_type(stored, [&]<class T>(T) {
          const auto* from = reinterpret_cast<const T*>(plane.row(channel, 0, 0));
          std::byte* to = out.row(channel, z, 0);
          out.type == PixelType::f32 ? scale(from, extent.voxels(), reinterpret_cast<float*>(to))
                                     : scale(from, extent.voxels(), reinterpret_cast<double*>(to));
        });
      }
    }
  }

 private:
  template <class From, class To>
  void scale(const From* from, Index count, To* to) const {
    for (Index i = 0; i < count; ++i) {
      to[i] = static_cast<To>(static_cast<double>(from[i]) * slope_ + intercept_);
    }
  }

  std::unique_ptr<Reader> stored_;
  ImageInfo info_;
  double slope_, intercept_;
};

}  // namespace

bool holds_nifti_displacements(const ImageInfo& info) {
  const std::optional<NiftiHeader> header = carried_nifti_header(info);
  return header && header->fields.intent_code == NIFTI_INTENT_DISPVECT && info.channels > 1;
}

std::unique_ptr<Reader> open_nifti(const ReadRequest& request) {
  const std::optional<NiftiPair> pair = nifti_pair_to_read(request.path);
  const auto header_file = open_part(request, pair ? pair->header : request.path);
  const bool packed_header = is_gzip(*header_file);
  const NiftiHeader header = read_nifti_header(
      *(packed_header ? make_inflating_source(header_file, 0, 0) : header_file),
      pair ? std::optional(packed_header ? 0 : header_file->size()) : std::nullopt);
  const nifti_2_header& fields = header.fields;

  ImageInfo info = describe(fields);
  info.geometry = nifti_geometry(fields, request.warn);
  carry_nifti_header(header, info);

  const bool is_colour = info.colour != ColourModel::none;
  RawLayout layout = nifti_layout(info, is_colour, header.swapped);
  layout.offset =
      std::clamp(Index{fields.vox_offset}, pair ? 0 : header.extensions_offset(), max_values);

  const auto file = pair ? open_part(request, pair->data) : header_file;
  const Index end = layout.offset + stored_bytes(info);
  // An .img has no header, so its first values could look like gzip's.
  const bool packed = is_gzip(*file) && !(pair && file->size() == end);
  if (!packed) require_data(*file, 0, end, request.warn);
  auto reader = make_raw_reader(packed ? make_inflating_source(file, 0, end, request.warn) : file,
                                info, layout);

  const double slope = fields.scl_slope;
  const double intercept = std::isfinite(fields.scl_inter) ? fields.scl_inter : 0;
  if (is_colour || !std::isnormal(slope) || (slope == 1 && intercept == 0)) return reader;
  return std::make_unique<ScaledReader>(std::move(reader), slope, intercept);
}

}  // namespace gpuimg
