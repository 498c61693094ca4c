find_package(CLI11 REQUIRED)

add_library(gpuimg_cli STATIC
  bash_completion.cpp batch_command.cpp batch_messages.cpp command_line.cpp config_file.cpp
  config_syntax.cpp describe_image.cpp help.cpp input_list.cpp log.cpp man_page.cpp options.cpp
  progress.cpp shared_options.cpp subcommands.cpp
  commands/biascorrect.cpp commands/compare.cpp commands/convert.cpp commands/convolve.cpp
  commands/fft_filter.cpp commands/info.cpp commands/ivote3.cpp commands/lmax.cpp commands/match.cpp
  commands/point_options.cpp commands/rank_filters.cpp commands/report.cpp commands/resize.cpp commands/sift.cpp)
target_link_libraries(gpuimg_cli PUBLIC gpuimg_core PRIVATE CLI11::CLI11 spdlog::spdlog)
