find_package(Eigen3 REQUIRED NO_MODULE)

add_library(gpuimg_ops STATIC
  lengths.cpp operation.cpp
  bias/biascorrect.cpp bias/field_renderer.cpp bias/fit_check.cpp bias/fit_polynomial.cpp bias/fit_smooth.cpp
  bias/nodes.cpp bias/pair_equations.cpp
  convolve/convolve.cpp convolve/fft_tiles.cpp convolve/kernel.cpp convolve/kernel_text.cpp
  convolve/named_kernels.cpp
  fourier/design.cpp fourier/fft_filter.cpp fourier/fourier_filter.cpp fourier/views.cpp
  match/match.cpp match/refinement.cpp match/verification.cpp
  peaks/lmax.cpp peaks/peak_finder.cpp peaks/plateaus.cpp peaks/thinning.cpp
  rank/rank_filters.cpp
  resize/resize.cpp
  sift/extraction.cpp sift/pyramid.cpp sift/sift.cpp
  votes/calibration.cpp votes/cell_threshold.cpp votes/cones.cpp votes/ivote3.cpp
  votes/vote_source.cpp votes/voting.cpp)
target_link_libraries(gpuimg_ops PUBLIC gpuimg_flow PRIVATE Eigen3::Eigen TBB::tbb)
