#include "core/io/volumes/metaimage.hpp"

#include "core/io/volumes/metaimage_header.hpp"
#include "core/io/volumes/placement.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

bool is_mhd(const fs::path& path) { return image_extension(path) == ".mhd"; }

fs::path metaimage_data_file(const fs::path& path, bool compress) {
  return is_mhd(path) ? data_file_for(path, compress ? ".zraw" : ".raw") : fs::path();
}

}  // namespace

std::unique_ptr<Reader> open_metaimage(const ReadRequest& request) {
  return open_stored_array(request, read_metaimage_header(*request.file));
}

std::unique_ptr<Writer> create_metaimage(const WriteRequest& request) {
  const bool compress = request.options.compress;
  const fs::path data_file = metaimage_data_file(request.path, compress);
  const auto make_header = [info = in_lps(request.info), data_file, compress](Index bytes) {
    return format_metaimage_header(info, data_file, compress ? std::optional(bytes) : std::nullopt);
  };
  return create_stored_array(request, data_file, Wrapping::zlib, make_header);
}

std::vector<fs::path> metaimage_also_written(const fs::path& path) {
  if (!is_mhd(path)) return {};
  return {metaimage_data_file(path, false), metaimage_data_file(path, true)};
}

std::vector<fs::path> metaimage_partners(const fs::path& path) {
  InputFile file(path);
  return data_files_of(path, read_metaimage_header(file));
}

}  // namespace gpuimg
