#include "cli/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "cli/log.hpp"

namespace gpuimg {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

std::string clock_time(double seconds) {
  const auto whole = std::llround(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(Index files)
    : files_(files), enabled_(isatty(STDERR_FILENO) != 0 && !verbosity().quiet) {}

void ProgressBar::update(double files_done) {
  const double now = watch_.seconds();
  if (!enabled_ || now - last_drawn_s_ < 0.1 || files_done <= 0) return;
  last_drawn_s_ = now;
  constexpr int width = 24;
  const double share = files_done / static_cast<double>(files_), rate = files_done / now;
  const std::string line = fmt::format(
      "[{:<{}}] {:3.0f}%  {}/{}  {}  {} left", std::string(std::lround(share * width), '#'), width,
      100 * share, static_cast<Index>(files_done), files_,
      rate >= 1 ? fmt::format("{:.1f} files/s", rate) : fmt::format("{:.1f} s/file", 1 / rate),
      clock_time(now / share - now));
  std::fputs((erase_line + line.substr(0, terminal_width() - 1)).c_str(), stderr);
  visible_ = true;
}

void ProgressBar::clear() {
  if (visible_) std::fputs(erase_line, stderr);
  visible_ = false;
}

}  // namespace gpuimg
