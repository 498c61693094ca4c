pkg_check_modules(HWY REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3f)

add_library(gpuimg_cpu STATIC
  bias.cpp
  convert_pixels.cpp
  correlate.cpp
  correlate_fft.cpp
  cpu_backend.cpp
  fftw.cpp
  fourier.cpp
  line_filter.cpp
  match.cpp
  peaks.cpp
  ranks.cpp
  row_maxima.cpp
  sift.cpp
  votes.cpp
  weighted_sum.cpp)
# Highway includes each of these again for every instruction set.
set_property(SOURCE bias.cpp match.cpp row_maxima.cpp sift.cpp weighted_sum.cpp
  PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# Lets clamps and comparisons vectorise. No result changes.
target_compile_options(gpuimg_cpu PRIVATE -fno-trapping-math -fno-math-errno)
# A short loop across two cache lines is up to a quarter slower, and any edit could put it there.
target_compile_options(gpuimg_cpu PRIVATE -falign-loops=64)
target_link_libraries(gpuimg_cpu PUBLIC gpuimg_ops PRIVATE PkgConfig::HWY PkgConfig::FFTW TBB::tbb)
