find_package(CUDAToolkit 12 REQUIRED)

add_library(gpuimg_cuda STATIC
  bias.cu
  chirp_fft.cu
  correlate.cu
  correlate_cufft.cu
  correlate_direct.cu
  correlate_fused_fft.cu
  correlate_long_line.cu
  correlate_one_pass.cu
  correlate_separable.cu
  cuda_backend.cu
  device.cu
  fft_plans.cu
  fourier_columns.cu
  fourier_rows.cu
  fourier_sums.cu
  host_pages.cu
  jpeg.cu
  match.cu
  peaks.cu
  peaks_mark.cu
  ranks.cu
  sift.cu
  sort.cu
  vote_tiles.cu
  votes.cu
  voxelwise.cu)
target_compile_options(gpuimg_cuda PRIVATE
  --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers
  $<$<BOOL:${GPUIMG_WERROR}>:--Werror=all-warnings>)
# With no fused multiply-add, votes and RANSAC's trials are the CPU's to the last bit.
set_property(SOURCE match.cu votes.cu voxelwise.cu PROPERTY COMPILE_OPTIONS -fmad=false)
# The second place where cuFFT and nvJPEG are looked for.
target_compile_definitions(gpuimg_cuda PRIVATE
  GPUIMG_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(gpuimg_cuda PUBLIC gpuimg_ops PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
