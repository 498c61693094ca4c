#include "core/pipeline/interrupt.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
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

pthread_t watcher;

// Threads that a library started before main() do not block the signals, and may get one first.
void pass_to_watcher(int signal) { pthread_kill(watcher, signal); }

}  // namespace

void watch_for_signals() {
  constexpr std::array endings{SIGINT, SIGTERM, SIGHUP};
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : endings) {
    // As under nohup, one that is ignored stays so.
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread thread(end_at_signal, signals);
  watcher = thread.native_handle();
  thread.detach();
  for (const int signal : endings) {
    if (sigismember(&signals, signal) == 1) std::signal(signal, pass_to_watcher);
  }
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
