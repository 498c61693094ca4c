#include "core/io/volumes/nrrd.hpp"

#include "core/io/volumes/nrrd_header.hpp"
#include "core/io/volumes/placement.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

bool is_detached(const fs::path& path) { return image_extension(path) == ".nhdr"; }

fs::path nrrd_data_file(const fs::path& path, bool gzip) {
  return is_detached(path) ? data_file_for(path, gzip ? ".raw.gz" : ".raw") : fs::path();
}

}  // namespace

std::unique_ptr<Reader> open_nrrd(const ReadRequest& request) {
  return open_stored_array(request, read_nrrd_header(*request.file));
}

std::unique_ptr<Writer> create_nrrd(const WriteRequest& request) {
  const ImageInfo info = in_lps(request.info);
  const bool gzip = request.options.compress;
  const NrrdStorage storage{.dimensions = dimensions_needed(info),
                            .channels_first = true,
                            .gzip = gzip,
                            .data_file = nrrd_data_file(request.path, gzip)};
  return create_stored_array(
      request, storage.data_file, Wrapping::gzip,
      [header = format_nrrd_header(info, storage)](Index) { return header; });
}

std::vector<fs::path> nrrd_also_written(const fs::path& path) {
  if (!is_detached(path)) return {};
  return {nrrd_data_file(path, false), nrrd_data_file(path, true)};
}

std::vector<fs::path> nrrd_partners(const fs::path& path) {
  InputFile file(path);
  std::vector<fs::path> partners = data_files_of(path, read_nrrd_header(file));
  // a.vol is the data set, and a.vol.nhdr its partner.
  const fs::path described = fs::path(path).replace_extension().lexically_normal();
  const std::string extension = image_extension(described);
  if (is_detached(path) && (extension == ".vol" || extension == ".raw")) {
    std::erase_if(partners,
                  [&](const fs::path& data) { return data.lexically_normal() == described; });
  }
  return partners;
}

}  // namespace gpuimg
