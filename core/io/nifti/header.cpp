#include "core/io/nifti/header.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/io/files/file.hpp"
#include "core/io/limits.hpp"
#include "core/io/metadata_keys.hpp"

namespace gpuimg {
namespace {

constexpr const char* header_key = "nifti:header";
constexpr const char* extensions_key = "nifti:extensions";

static_assert(sizeof(nifti_1_header) == 348 && sizeof(nifti_2_header) == 540);

// The two versions have the same fields, in other widths and another order. They are packed, so
// they are copied by assignment and never by reference.
template <class From, class To>
void copy_fields(const From& from, To& to, bool analyze) {
  // NOLINTBEGIN(bugprone-signed-char-misuse): the codes kept in a char are all below 128.
#define GPUIMG_COPY(field) \
  to.field = static_cast<std::remove_reference_t<decltype(to.field)>>(from.field)
  for (int i = 0; i < 8; ++i) GPUIMG_COPY(dim[i]), GPUIMG_COPY(pixdim[i]);
  GPUIMG_COPY(datatype), GPUIMG_COPY(bitpix), GPUIMG_COPY(vox_offset), GPUIMG_COPY(scl_slope);
  GPUIMG_COPY(scl_inter), GPUIMG_COPY(cal_max), GPUIMG_COPY(cal_min);
  std::memcpy(to.descrip, from.descrip, sizeof to.descrip);
  if (analyze) return;  // It has other things in the rest.
  std::memcpy(to.aux_file, from.aux_file, sizeof to.aux_file);
  std::memcpy(to.intent_name, from.intent_name, sizeof to.intent_name);
  GPUIMG_COPY(intent_code), GPUIMG_COPY(intent_p1), GPUIMG_COPY(intent_p2), GPUIMG_COPY(intent_p3);
  GPUIMG_COPY(dim_info), GPUIMG_COPY(slice_start), GPUIMG_COPY(slice_end), GPUIMG_COPY(slice_code);
  GPUIMG_COPY(slice_duration), GPUIMG_COPY(toffset), GPUIMG_COPY(xyzt_units);
  GPUIMG_COPY(qform_code), GPUIMG_COPY(quatern_b), GPUIMG_COPY(quatern_c), GPUIMG_COPY(quatern_d);
  GPUIMG_COPY(qoffset_x), GPUIMG_COPY(qoffset_y), GPUIMG_COPY(qoffset_z), GPUIMG_COPY(sform_code);
  for (int i = 0; i < 4; ++i)
    GPUIMG_COPY(srow_x[i]), GPUIMG_COPY(srow_y[i]), GPUIMG_COPY(srow_z[i]);
#undef GPUIMG_COPY
  // NOLINTEND(bugprone-signed-char-misuse)
}

template <class T>
T read_as(ByteSource& source, Index offset) {
  T value;
  source.read(offset, reinterpret_cast<std::byte*>(&value), sizeof value);
  return value;
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Keeps the well-formed ones at the start, with their two numbers in the machine's byte order.
std::string read_extensions(ByteSource& source, const NiftiHeader& header, Index end) {
  Index offset = header.extensions_offset();
  if (header.version == 0 || end < offset + 8 || read_as<char>(source, header.bytes()) == 0) {
    return {};
  }
  std::string extensions;
  while (offset + 8 <= end) {
    auto size_and_code = read_as<std::array<std::int32_t, 2>>(source, offset);
    if (header.swapped) nifti_swap_4bytes(2, size_and_code.data());
    const Index size = size_and_code[0];
    if (size < 16 || size % 16 != 0 || offset + size > end) break;
    if (offset + size > max_header_bytes) {
      throw Error("its extensions are over the limit of 64 MiB; remove them with nifti_tool");
    }
    extensions += bytes_of(size_and_code) + source.read_text(offset + 8, size - 8);
    offset += size;
  }
  return extensions;
}

}  // namespace

NiftiHeader read_nifti_header(ByteSource& source, std::optional<Index> size) {
  NiftiHeader header;
  auto length = read_as<std::int32_t>(source, 0);
  header.swapped = length != 348 && length != 540;
  if (header.swapped) nifti_swap_4bytes(1, &length);
  if (length == 540) {
    header.version = 2;
    header.fields = read_as<nifti_2_header>(source, 0);
    if (header.swapped) nifti_swap_as_nifti2(&header.fields);
  } else if (length == 348) {
    auto old = read_as<nifti_1_header>(source, 0);
    if (header.swapped) nifti_swap_as_nifti1(&old);
    if (!(std::abs(old.vox_offset) < 0x1p62F)) throw damaged_file("its data offset is no number");
    header.version = NIFTI_VERSION(old) == 0 ? 0 : 1;
    copy_fields(old, header.fields, header.version == 0);
  } else {
    throw Error("it has no NIfTI or Analyze header; check the extension");
  }
  header.extensions =
      read_extensions(source, header, size.value_or(Index{header.fields.vox_offset}));
  return header;
}

std::string encode_nifti_header(NiftiHeader header, bool is_pair) {
  nifti_2_header& fields = header.fields;
  fields.vox_offset = is_pair ? 0 : header.extensions_offset() + std::ssize(header.extensions);
  const std::string tail =
      bytes_of(std::array<char, 4>{header.extensions.empty() ? '\0' : '\1'}) + header.extensions;
  if (header.version == 2) {
    fields.sizeof_hdr = 540;
    std::memcpy(fields.magic, is_pair ? "ni2\0\r\n\032\n" : "n+2\0\r\n\032\n", sizeof fields.magic);
    return bytes_of(fields) + tail;
  }
  nifti_1_header old{};
  copy_fields(fields, old, false);
  old.sizeof_hdr = 348;
  std::memcpy(old.magic, is_pair ? "ni1" : "n+1", sizeof old.magic);
  return bytes_of(old) + tail;
}

RawLayout nifti_layout(const ImageInfo& info, bool as_colours, bool swapped) {
  using enum Axis;
  RawLayout layout =
      RawLayout::dense(info, as_colours ? std::vector{channel} : std::vector{x, y, z, frame});
  layout.big_endian = swapped != (std::endian::native == std::endian::big);
  return layout;
}

void carry_nifti_header(const NiftiHeader& header, ImageInfo& info) {
  nifti_2_header fields = header.fields;
  fields.sizeof_hdr = static_cast<std::int32_t>(header.bytes());
  info.metadata[header_key] = bytes_of(fields);
  info.metadata[extensions_key] = header.extensions;
}

std::optional<NiftiHeader> carried_nifti_header(const ImageInfo& info) {
  const std::string_view bytes = metadata_of(info, header_key);
  if (bytes.size() != sizeof(nifti_2_header)) return std::nullopt;
  NiftiHeader header{.extensions = std::string(metadata_of(info, extensions_key))};
  std::memcpy(&header.fields, bytes.data(), bytes.size());
  header.version = header.fields.sizeof_hdr == 540 ? 2 : 1;
  return header;
}

}  // namespace gpuimg
