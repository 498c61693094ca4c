#pragma once

#include <jerror.h>
#include <jpeglib.h>

#include <csetjmp>
#include <cstdio>
#include <exception>

#include "core/base/error.hpp"

// clang-format off
// clang-format on

namespace gpuimg::jpeg {

// Turns the failures of one libjpeg object into exceptions, where libjpeg would print and exit.
// Exceptions may not pass through C, so they are thrown after a longjmp out of it.
class ErrorTrap : public jpeg_error_mgr {
 public:
  using Describe = Error (*)(const char* libjpeg_message);
  explicit ErrorTrap(Describe describe);

  // Runs calls of libjpeg. They must hold nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(landing_) != 0) raise();
    calls();
  }

  // For libjpeg's callbacks: what `work` throws comes out of run().
  template <class Work>
  void call_back(const Work& work) {
    try {
      work();
      return;
    } catch (...) {
      thrown_ = std::current_exception();
    }
    std::longjmp(landing_, 1);
  }

 private:
  [[noreturn]] void raise();

  Describe describe_;
  std::jmp_buf landing_{};
  std::exception_ptr thrown_;
  char message_[JMSG_LENGTH_MAX] = {};
};

}  // namespace gpuimg::jpeg
