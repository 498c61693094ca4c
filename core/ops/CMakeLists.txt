add_library(gpuimg_ops STATIC
  cell_search.cpp
  cell_threshold.cpp
  cones.cpp
  convolve.cpp
  convolve_methods.cpp
  fft_filter.cpp
  fft_filter_design.cpp
  fft_filter_views.cpp
  fft_tiles.cpp
  fourier_task.cpp
  ivote3.cpp
  kernel.cpp
  kernel_text.cpp
  lengths.cpp
  lmax.cpp
  named_kernels.cpp
  noise_meter.cpp
  peak_finder.cpp
  plateaus.cpp
  resampler.cpp
  vote_calibration.cpp
  voter_store.cpp
  voting.cpp)
target_link_libraries(gpuimg_ops PUBLIC gpuimg_image)
