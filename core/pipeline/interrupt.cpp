#include "core/pipeline/interrupt.hpp"

#include <unistd.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "core/io/staged_files.hpp"

namespace gpuimg {
namespace {

struct Listener {
  std::mutex mutex;
  std::function<void()> last_words;
};

Listener& listener() {
  static auto* const instance = new Listener;  // A signal may come while statics are destroyed.
  return *instance;
}

// Nothing has to ask whether to stop, so a long kernel or a slow read cannot delay the end.
[[noreturn]] void end_at_signal(sigset_t signals) {
  int signal = 0;
  sigwait(&signals, &signal);
  alarm(60);  // In case a disk or a pipe hangs.
  listener().mutex.lock();
  (listener().last_words ? listener().last_words : StagedFiles::abandon_all)();
  _exit(128 + signal);
}

}  // namespace

void watch_for_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // As under nohup, one that is ignored stays so.
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(end_at_signal, signals).detach();
}

OnInterrupt::OnInterrupt(std::function<void()> last_words) {
  const std::scoped_lock lock(listener().mutex);
  listener().last_words = std::move(last_words);
}

OnInterrupt::~OnInterrupt() {
  const std::scoped_lock lock(listener().mutex);
  listener().last_words = nullptr;
}

}  // namespace gpuimg
