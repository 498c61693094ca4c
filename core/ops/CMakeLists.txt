add_library(gpuimg_ops STATIC
  convolve.cpp
  convolve_methods.cpp
  fft_filter.cpp
  fft_filter_design.cpp
  fft_filter_views.cpp
  fft_tiles.cpp
  fourier_task.cpp
  kernel.cpp
  kernel_text.cpp
  named_kernels.cpp)
target_link_libraries(gpuimg_ops PUBLIC gpuimg_image)
