#pragma once

#include <functional>

namespace gpuimg {

// From now on Ctrl-C, SIGTERM and SIGHUP remove all temporary files and end the process at once,
// with 128 + the signal's number. Call it before any thread is started.
void watch_for_signals();

// From now on an exception that nothing catches removes all temporary files, and ends the process
// with one line and status 1. Libraries throw such on their own threads, when the system refuses
// them memory or another thread.
void report_uncaught_exceptions();

// For `last_words`: the process ends after this time, even if they are still blocked.
void end_within(unsigned seconds);

// While it lives, `last_words` runs first, on another thread. It must call
// StagedFiles::abandon_all() itself, at the moment that suits it.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> last_words);
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;
  ~OnInterrupt();
};

}  // namespace gpuimg
