#include "core/batch/interrupt.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "core/io/files/staged_files.hpp"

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

std::atomic<int> final_status = 1;

[[noreturn]] void end_now(int /*signal*/ = 0) { _exit(final_status); }

// Nothing has to ask whether to stop, so a long kernel or a slow read cannot delay the end.
[[noreturn]] void end_at_signal(sigset_t signals) {
  int signal = 0;
  sigwait(&signals, &signal);
  final_status = 128 + signal;
  end_within(60);  // In case a disk or a pipe hangs.
  listener().mutex.lock();
  (listener().last_words ? listener().last_words : StagedFiles::abandon_all)();
  end_now();
}

[[noreturn]] void end_at_exception() {
  if (!std::current_exception()) std::abort();
  static std::mutex first_only;
  first_only.lock();
  end_within(10);
  try {
    throw;
  } catch (const std::exception& error) {
    // fprintf, since there may be no memory left to format a string in.
    std::fprintf(
        stderr,
        "gpuimg: cannot go on: %s; check `ulimit -u` and `ulimit -v`, or give fewer --threads\n",
        error.what());
  } catch (...) {
    std::abort();
  }
  StagedFiles::abandon_all();
  end_now();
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

void report_uncaught_exceptions() { std::set_terminate(end_at_exception); }

void end_within(unsigned seconds) {
  std::signal(SIGALRM, end_now);
  alarm(seconds);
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
