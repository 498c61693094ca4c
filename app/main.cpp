#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "app/gpu_access.hpp"
#include "app/version_text.hpp"
#include "cli/command_line.hpp"
#include "core/base/parallel.hpp"
#include "core/batch/interrupt.hpp"

namespace {

// An output would otherwise get the descriptor of a closed stream, and the log with it. Reads and
// writes on an O_PATH descriptor fail as they do on a closed one.
void reserve_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/", O_PATH);  // It takes the lowest free number.
  }
}

}  // namespace

int main(int argc, char** argv) {
  reserve_closed_streams();
  // A file-size limit then fails one write, instead of ending the batch.
  std::signal(SIGXFSZ, SIG_IGN);
  gpuimg::report_uncaught_exceptions();
  gpuimg::watch_for_signals();
  gpuimg::limit_threads(0);
  return static_cast<int>(
      gpuimg::run_command_line(argc, argv, gpuimg::gpu_access(), gpuimg::version_text()));
}
