#include "cli/batch_command.hpp"

namespace gpuimg {

Action define_convert(Options& options) { return define_batch(options, nullptr); }

}  // namespace gpuimg
