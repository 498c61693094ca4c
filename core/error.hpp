#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace gpuimg {

// One input or output cannot be handled. The text is one line, "cause; remedy". Whoever opened the
// file puts its name in front.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The command line is wrong, whatever the inputs hold.
struct UsageError : Error {
  using Error::Error;
};

// The back end that was asked for is not there.
struct BackendUnavailable : Error {
  using Error::Error;
};

// The job may yet succeed alone, or in smaller slabs.
struct OutOfMemory : Error {
  using Error::Error;
};

// The job does not fit its memory limit, however it is cut.
struct OverMemoryLimit : Error {
  using Error::Error;
};

// An operation met NaN or infinity, which it cannot take. The pipeline counts them for the message.
struct NonFiniteInput : Error {
  NonFiniteInput() : Error("its values are too large for float32 sums; scale them down") {}
};

// Takes a one-line warning about the file in hand.
using Warn = std::function<void(const std::string&)>;

}  // namespace gpuimg
