#include <csignal>

#include "app/gpu_access.hpp"
#include "app/version_text.hpp"
#include "cli/command_line.hpp"
#include "core/pipeline/interrupt.hpp"

int main(int argc, char** argv) {
  // A file-size limit then fails one write, instead of ending the batch.
  std::signal(SIGXFSZ, SIG_IGN);
  gpuimg::watch_for_signals();
  return static_cast<int>(
      gpuimg::run_command_line(argc, argv, gpuimg::gpu_access(), gpuimg::version_text()));
}
