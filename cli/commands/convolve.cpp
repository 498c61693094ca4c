#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>

#include "cli/command.hpp"
#include "core/cpu/convert_pixels.hpp"
#include "core/io/box_io.hpp"
#include "core/ops/convolve/convolve.hpp"
#include "core/ops/convolve/kernel_text.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

Kernel read_image_kernel(const fs::path& path, const Warn& warn) {
  const auto reader = open_reader(path, {}, warn);
  const ImageInfo& image = reader->info();
  if (image.channels > 1 || image.frames > 1) {
    throw Error("a kernel has one channel and one frame; pick one with `gpuimg convert --channel`");
  }
  if (image.extent.voxels() > Kernel::max_weights) {
    throw Error(fmt::format("a kernel has at most {} weights; crop it", Kernel::max_weights));
  }
  MemoryPool pool(0);
  const PixelBuffer stored = read_box(*reader, Box::whole(image.extent), pool);
  return {image.extent, channel_values<double>(stored.pixels, 0)};
}

Kernel read_text_kernel(const fs::path& path, const Warn& warn) {
  constexpr std::uintmax_t largest = 64 << 20;
  if (fs::is_directory(path)) throw Error("it is a folder; name the kernel's file");
  if (fs::is_regular_file(path) && fs::file_size(path) > largest) {
    throw Error("a text kernel has at most 64 MiB; save it as .npy");
  }
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw Error(fmt::format("cannot read it: {}; check its permissions", std::strerror(errno)));
  std::ostringstream text;
  text << file.rdbuf();
  return parse_kernel_file(std::move(text).str(), warn);
}

Kernel read_kernel(const std::string& text, const Warn& warn) {
  if (std::error_code too_long; fs::exists(text, too_long)) {
    return image_extension(text).empty() ? read_text_kernel(text, warn)
                                         : read_image_kernel(text, warn);
  }
  const bool is_rows = text.find_first_not_of("0123456789+-.eE,;[] \t\r\n") == std::string::npos ||
                       text.find(';') != std::string::npos;
  if (is_rows) return parse_inline_kernel(text);
  throw Error(fmt::format("no such file or name; give a file, rows like \"1 2 1; 2 4 2\", or {}",
                          kernel_names));
}

}  // namespace

KernelRecipe load_kernel(const std::string& text, const Warn& warn) {
  if (auto named = named_kernel(text)) return std::move(*named);
  try {
    const auto kernel = std::make_shared<const Kernel>(
        read_kernel(text, [&](const std::string& warning) { warn(text + ": " + warning); }));
    return {text, [kernel](const Subject& /*subject*/) { return *kernel; }};
  } catch (const Error& error) {
    throw UsageError(fmt::format("--kernel \"{}\": {}", text, error.what()));
  }
}

OperationFactory define_convolve(Options& options) {
  auto convolve = std::make_shared<ConvolveOptions>();
  auto kernel = std::make_shared<std::string>();
  options
      .text("--kernel", "KERNEL", *kernel,
            "A text or image file; rows such as \"1 2 1; 2 4 2; 1 2 1\"; or a name, with sizes in "
            "voxels or such as 2um (one, or x,y,z): " +
                std::string(kernel_names))
      .required();
  options.flag("--correlate", convolve->correlate, "Do not flip the kernel, as in OpenCV");
  options.flag("--normalize", convolve->normalize, "Scale the kernel to a sum of 1");
  options.choice("--border", convolve->border, border_names,
                 "What lies beyond the edge, by SciPy's names");
  options.number("--fill", convolve->fill,
                 "The value beyond a constant border, in the file's units");
  options.choice(
      "--size", convolve->size, output_size_names,
      "The output's size: the input's, only where the kernel fits, or wherever it touches");
  options.choice("--method", convolve->method, method_names, "Changes the speed, not the result");
  return [convolve, kernel](const StepRequest& step) {
    convolve->kernel = load_kernel(*kernel, log_warning);
    step.batch.other_inputs.push_back(*kernel);
    return make_convolve(*convolve);
  };
}

}  // namespace gpuimg
