add_executable(gpuimg main.cpp)
target_link_libraries(gpuimg PRIVATE gpuimg_cli gpuimg_gpu_access)
# The pictures module is opened from beside the program.
set_target_properties(gpuimg PROPERTIES BUILD_RPATH "$ORIGIN")
add_dependencies(gpuimg gpuimg_pictures)

add_library(gpuimg_gpu_access STATIC gpu_access.cpp)
if(TARGET gpuimg_cuda)
  target_link_libraries(gpuimg_gpu_access PRIVATE gpuimg_cuda)
  target_compile_definitions(gpuimg_gpu_access PRIVATE GPUIMG_HAS_CUDA)
endif()
