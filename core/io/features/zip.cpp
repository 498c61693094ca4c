#include "core/io/features/zip.hpp"

#include <fmt/core.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <cerrno>

#include "core/io/files/file.hpp"

namespace gpuimg {
namespace {

constexpr unsigned zip_piece_bytes = 1U << 18;

int close_written(zipFile zip) { return zipClose(zip, nullptr); }

void check_written(int status) {
  if (status != ZIP_OK) throw write_failure(errno);
}

}  // namespace

ZipReader::ZipReader(const std::filesystem::path& path) : zip_(nullptr, unzClose) {
  const InputFile ordinary(path);  // Says why a file cannot be opened, which minizip does not.
  zip_.reset(unzOpen64(path.c_str()));
  if (!zip_) {
    throw Error(
        "it is cut short, or not a zip archive; copy it again, or save it with numpy.savez");
  }
}

bool ZipReader::contains(const std::string& name) {
  return unzLocateFile(zip_.get(), name.c_str(), /*iCaseSensitivity=*/1) == UNZ_OK;
}

std::string ZipReader::read(const std::string& name) {
  const auto failure = [&] {
    return damaged_file(fmt::format("it is damaged or cut short, so {} cannot be unpacked", name));
  };
  if (!contains(name) || unzOpenCurrentFile(zip_.get()) != UNZ_OK) throw failure();
  // It grows with what is really there, so a size that lies costs no memory.
  std::string bytes, chunk(zip_piece_bytes, '\0');
  while (const int count = unzReadCurrentFile(zip_.get(), chunk.data(), zip_piece_bytes)) {
    if (count < 0) throw failure();
    bytes.append(chunk, 0, count);
  }
  if (unzCloseCurrentFile(zip_.get()) != UNZ_OK) throw failure();  // The checksum.
  return bytes;
}

ZipWriter::ZipWriter(const std::filesystem::path& path)
    : zip_(zipOpen64(path.c_str(), APPEND_STATUS_CREATE), close_written) {
  if (!zip_) throw write_failure(errno);
}

void ZipWriter::add(const std::string& name, std::initializer_list<std::string_view> pieces) {
  zip_fileinfo member{};
  member.tmz_date.tm_year = 1980;
  member.tmz_date.tm_mday = 1;
  check_written(zipOpenNewFileInZip64(zip_.get(), name.c_str(), &member, nullptr, 0, nullptr, 0,
                                      nullptr, /*method=*/0, /*level=*/0, /*zip64=*/1));
  for (const std::string_view piece : pieces) {
    for (std::size_t done = 0; done < piece.size(); done += zip_piece_bytes) {
      const std::string_view chunk = piece.substr(done, zip_piece_bytes);
      check_written(zipWriteInFileInZip(zip_.get(), chunk.data(), chunk.size()));
    }
  }
  check_written(zipCloseFileInZip(zip_.get()));
}

void ZipWriter::close() { check_written(close_written(zip_.release())); }

}  // namespace gpuimg
