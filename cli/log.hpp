#pragma once

#include <string>
#include <string_view>

namespace gpuimg {

struct Verbosity {
  bool quiet = false, verbose = false;
};
Verbosity& verbosity();

// One line each, on stderr.
void log_error(std::string_view text);
void log_warning(std::string_view text);
void log_info(std::string_view text);
void log_detail(std::string_view text);

// Control characters as \n or \x1b, so that a file's name cannot break a line or drive a terminal.
std::string printable(std::string_view text);

// "1 file", "2 files".
std::string count_of(long long count, std::string_view noun);

}  // namespace gpuimg
