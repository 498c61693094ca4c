#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "tests/io/files.hpp"

namespace gpuimg {
namespace {
namespace fs = std::filesystem;
using enum PixelType;

// Lowers the largest file size, which fails writes as a full disk does.
class SmallDisk {
 public:
  explicit SmallDisk(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit small{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~SmallDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int);
};

TEST_CASE_METHOD(Files, "bad inputs get one line with cause and remedy", "[io]") {
  check_refused("absent.png", "no such file");
  fs::create_directory(folder / "folder.tif");
  check_refused("folder.tif", "folder");
  put("notes.txt", "words");
  check_refused("notes.txt", ".txt");
  for (const std::string name :
       {"a.vol", "a.npy", "a.tif", "a.pgm", "a.png", "a.jpg", "a.exr", "a.bmp"}) {
    const Extent extent{64, 64, name == "a.tif" ? 4 : 1};
    save(name, random_picture(flat(1, nearest_writable_type(name, u8), extent)));
    const std::string whole = get(name);
    for (const std::size_t kept : {std::size_t{9}, whole.size() / 2, whole.size() - 40}) {
      put(name, whole.substr(0, kept));
      check_refused(name, name == "a.vol" ? "but the file has" : "truncated");
    }
    put(name, "");
    check_refused(name, "empty");
    put(name, "<html>This is not the picture that was asked for.</html>");
    check_refused(name, name == "a.vol" ? "but the file has" : "not");
  }
  if (geteuid() != 0) {  // Root reads anything.
    fs::permissions(folder / "a.png", fs::perms::none);
    check_refused("a.png", "permissions");
  }
}

TEST_CASE_METHOD(Files, "a writer refuses what its format cannot hold", "[io]") {
  const auto check = [&](const std::string& name, const ImageInfo& info, const std::string& words) {
    check_error([&] { save(name, random_picture(info)); }, words);
  };
  check("a.png", flat(1, u8, {2, 2, 2}), "volume");
  check("a.png", flat(1, f32), "f32");
  check("a.jpg", flat(4, u8), "4 channels");
  check("a.jpg", flat(1, u8, {70000}), "65500");
  check("a.png", {.frames = 2}, "2 frames");
  check("a.gif", flat(3, u8), "not written");
  check("a.xyz", flat(3, u8), ".xyz");
  CHECK(fs::is_empty(folder));
}

TEST_CASE_METHOD(Files, "a full disk is an error that leaves no file", "[io]") {
  const std::string name = GENERATE("a.vol", "a.npy", "a.tif", "a.ppm", "a.png", "a.jpg", "a.exr",
                                    "a.bmp", "a.tga", "a.webp", "a.jp2");
  CAPTURE(name);
  const TestImage picture = random_picture(flat(3, nearest_writable_type(name, u8), {70, 65}));
  save(name, picture);
  const auto size = fs::file_size(folder / name);
  for (const fs::path& file : files_written_for(folder / name)) fs::remove(file);
  for (const auto room : {size / 2, size - 1}) {
    check_error(
        [&] {
          const SmallDisk disk(room);
          save(name, picture);
        },
        "free some space");
    CHECK(fs::is_empty(folder));
  }
}

}  // namespace
}  // namespace gpuimg
