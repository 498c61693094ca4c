add_library(gpuimg_io STATIC staged_files.cpp)
target_link_libraries(gpuimg_io PUBLIC gpuimg_image)
