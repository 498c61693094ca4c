#pragma once

#include <functional>
#include <new>
#include <stdexcept>
#include <string>

#include "core/base/index.hpp"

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

// The job may yet succeed alone, or in smaller blocks.
struct OutOfMemory : Error {
  using Error::Error;
};

// The job does not fit its memory limit, however it is cut.
struct OverMemoryLimit : Error {
  using Error::Error;
};

// An operation met NaN or infinity, which it cannot take. The job counts them for the message.
struct NonFiniteInput : Error {
  explicit NonFiniteInput(Index step)
      : Error("its values are too large for float32 sums; scale them down"), step(step) {}
  Index step;
};

// Takes a one-line warning about the file in hand.
using Warn = std::function<void(const std::string&)>;

// An Error whose text starts with the file at fault.
struct FileError : Error {
  enum class Kind { other, out_of_memory, over_memory_limit };

  FileError(const std::string& path, const std::string& cause, Kind kind = Kind::other)
      : Error(path + ": " + cause), path(path), kind(kind) {}

  std::string path;
  Kind kind;
};

// Runs `work`, and names `path` in whatever goes wrong, unless a closer call has named a file.
template <class Work>
decltype(auto) blaming(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const FileError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw FileError(path, "out of memory; give a smaller --memory", FileError::Kind::out_of_memory);
  } catch (const OutOfMemory& error) {
    throw FileError(path, error.what(), FileError::Kind::out_of_memory);
  } catch (const OverMemoryLimit& error) {
    throw FileError(path, error.what(), FileError::Kind::over_memory_limit);
  } catch (const std::exception& error) {
    throw FileError(path, error.what());
  }
}

}  // namespace gpuimg
