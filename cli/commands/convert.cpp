#include "cli/command.hpp"

namespace gpuimg {

OperationFactory define_convert(Options& /*options*/) {
  return [](const StepRequest& /*step*/) { return nullptr; };
}

}  // namespace gpuimg
