#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

// Owners of minizip's handles. They throw Error.
namespace gpuimg {

using ZipHandle = std::unique_ptr<void, int (*)(void*)>;

class ZipReader {
 public:
  explicit ZipReader(const std::filesystem::path& path);

  bool contains(const std::string& name);
  std::string read(const std::string& name);

 private:
  ZipHandle zip_;
};

// Stores without compression and with one fixed date, so the same content gives the same bytes.
class ZipWriter {
 public:
  explicit ZipWriter(const std::filesystem::path& path);

  void add(const std::string& name, std::initializer_list<std::string_view> pieces);
  void close();

 private:
  ZipHandle zip_;
};

}  // namespace gpuimg
