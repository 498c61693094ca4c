#pragma once

#include <new>
#include <string>

#include "core/error.hpp"

namespace gpuimg {

// An Error whose text starts with the file at fault.
struct FileError : Error {
  enum class Kind { other, out_of_memory, over_memory_limit };

  FileError(const std::string& path, const std::string& cause, Kind kind = Kind::other)
      : Error(path + ": " + cause), kind(kind) {}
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
