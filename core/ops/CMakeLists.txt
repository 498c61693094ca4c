find_package(Eigen3 REQUIRED NO_MODULE)

add_library(gpuimg_ops STATIC
  bias_fit_polynomial.cpp
  bias_fit_smooth.cpp
  bias_nodes.cpp
  biascorrect.cpp
  cell_search.cpp
  cell_threshold.cpp
  cones.cpp
  convolve.cpp
  convolve_methods.cpp
  fft_filter.cpp
  fft_filter_design.cpp
  fft_filter_views.cpp
  fft_tiles.cpp
  field_renderer.cpp
  fourier_task.cpp
  ivote3.cpp
  jpeg_check.cpp
  kernel.cpp
  kernel_text.cpp
  lengths.cpp
  lmax.cpp
  match.cpp
  named_kernels.cpp
  noise_meter.cpp
  pair_equations.cpp
  peak_finder.cpp
  plateaus.cpp
  pyramid.cpp
  resampler.cpp
  sift.cpp
  sift_extraction.cpp
  vote_calibration.cpp
  voter_store.cpp
  voting.cpp)
target_link_libraries(gpuimg_ops PUBLIC gpuimg_image PRIVATE Eigen3::Eigen)
