#pragma once

#include <new>
#include <string>

#include "core/error.hpp"

namespace gpuimg {

// An Error whose text starts with the file at fault.
struct FileError : Error {
  FileError(const std::string& path, const std::string& cause, bool is_out_of_memory = false)
      : Error(path + ": " + cause), is_out_of_memory(is_out_of_memory) {}
  bool is_out_of_memory;
};

// Runs `work`, and names `path` in whatever goes wrong, unless a closer call has named a file.
template <class Work>
decltype(auto) blaming(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const FileError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw FileError(path, "out of memory; give a smaller --memory", true);
  } catch (const OutOfMemory& error) {
    throw FileError(path, error.what(), true);
  } catch (const std::exception& error) {
    throw FileError(path, error.what());
  }
}

}  // namespace gpuimg
