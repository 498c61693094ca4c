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

ProgressBar::ProgressBar(Index count, const char* unit)
    : count_(count), unit_(unit), enabled_(isatty(STDERR_FILENO) != 0 && !verbosity().quiet) {}

void ProgressBar::update(double done) {
  const double now = watch_.seconds();
  if (!enabled_ || now - last_drawn_s_ < 0.1 || done <= 0) return;
  last_drawn_s_ = now;
  constexpr int width = 24;
  const double share = done / static_cast<double>(count_), rate = done / now;
  const std::string line = fmt::format("[{:<{}}] {:3.0f}%  {}/{}  {}  {} left",
                                       std::string(std::lround(share * width), '#'), width,
                                       100 * share, static_cast<Index>(done), count_,
                                       rate >= 1 ? fmt::format("{:.1f} {}s/s", rate, unit_)
                                                 : fmt::format("{:.1f} s/{}", 1 / rate, unit_),
                                       clock_time(now / share - now));
  std::fputs((erase_line + line.substr(0, terminal_width() - 1)).c_str(), stderr);
  visible_ = true;
}

void ProgressBar::clear() {
  if (visible_) std::fputs(erase_line, stderr);
  visible_ = false;
}

}  // namespace gpuimg
