find_package(CLI11 REQUIRED)

add_library(gpuimg_cli STATIC
  bash_completion.cpp
  batch_command.cpp
  batch_messages.cpp
  biascorrect.cpp
  command_line.cpp
  compare.cpp
  config_file.cpp
  config_syntax.cpp
  convert.cpp
  convolve.cpp
  describe_image.cpp
  fft_filter.cpp
  help.cpp
  info.cpp
  input_list.cpp
  ivote3.cpp
  kernel_source.cpp
  lmax.cpp
  log.cpp
  man_page.cpp
  mask_source.cpp
  match.cpp
  options.cpp
  progress.cpp
  report.cpp
  shared_options.cpp
  sift.cpp
  subcommands.cpp)
target_link_libraries(gpuimg_cli PUBLIC gpuimg_core PRIVATE CLI11::CLI11 spdlog::spdlog)
