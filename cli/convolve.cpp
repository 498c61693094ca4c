#include "core/ops/convolve.hpp"

#include "cli/batch_command.hpp"
#include "cli/kernel_source.hpp"
#include "cli/log.hpp"

namespace gpuimg {

Action define_convolve(Options& options) {
  auto convolve = std::make_shared<ConvolveOptions>();
  auto kernel = std::make_shared<std::string>();
  options
      .text("--kernel", "KERNEL", *kernel,
            "A text or image file; rows such as \"1 2 1; 2 4 2; 1 2 1\"; or a name, with sizes in "
            "voxels (one, or x,y,z): " +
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
  return define_batch(options, [convolve, kernel](BatchOptions& batch) {
    convolve->kernel = load_kernel(*kernel, log_warning);
    batch.other_inputs.push_back(*kernel);
    return make_convolve(*convolve);
  });
}

}  // namespace gpuimg
