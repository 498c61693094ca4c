#include "core/io/pictures.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/io/pictures/module.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

constexpr const char* module_name = "libgpuimg-pictures.so";

Error module_failure() {
  return Error{
      fmt::format("cannot load the picture formats ({}); keep {} beside the program or in its "
                  "../lib/gpuimg, and install OpenImageIO",
                  dlerror(), module_name)};
}

// Sanitizers wrap dlopen and so hide the program's RUNPATH: look beside the program first.
void* load_module() {
  std::error_code ignored;
  const fs::path beside = fs::read_symlink("/proc/self/exe", ignored).parent_path() / module_name;
  void* module = dlopen(fs::exists(beside, ignored) ? beside.c_str() : module_name, RTLD_LAZY);
  if (!module) throw module_failure();
  return module;
}

template <class Function>
Function* entry_point(const char* name) {
  static void* const module = load_module();  // Never closed: its objects may outlive any owner.
  void* address = dlsym(module, name);
  if (!address) throw module_failure();
  return reinterpret_cast<Function*>(address);
}

}  // namespace

std::unique_ptr<Reader> open_picture(const ReadRequest& request) {
  return std::unique_ptr<Reader>(
      entry_point<decltype(gpuimg_open_picture)>("gpuimg_open_picture")(request));
}

std::unique_ptr<Writer> create_picture(const WriteRequest& request) {
  return std::unique_ptr<Writer>(
      entry_point<decltype(gpuimg_create_picture)>("gpuimg_create_picture")(request));
}

}  // namespace gpuimg
