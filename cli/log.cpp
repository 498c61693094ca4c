#include "cli/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace gpuimg {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("gpuimg", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%n: %v");
    return made;
  }();
  instance.set_level(verbosity().quiet     ? spdlog::level::warn
                     : verbosity().verbose ? spdlog::level::debug
                                           : spdlog::level::info);
  return instance;
}

}  // namespace

Verbosity& verbosity() {
  static Verbosity instance;
  return instance;
}

void log_error(std::string_view text) { logger().error("{}", printable(text)); }
void log_warning(std::string_view text) { logger().warn("warning: {}", printable(text)); }
void log_info(std::string_view text) { logger().info("{}", printable(text)); }
void log_detail(std::string_view text) { logger().debug("{}", printable(text)); }

std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= ' ' && code != 0x7f) {
      shown += letter;
    } else {
      shown += letter == '\n' ? "\\n" : fmt::format("\\x{:02x}", code);
    }
  }
  return shown;
}

std::string count_of(long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace gpuimg
