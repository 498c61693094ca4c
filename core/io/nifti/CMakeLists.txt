find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
find_library(NIFTI_LIBRARY nifti2 REQUIRED)

target_sources(gpuimg_io PRIVATE header.cpp pair.cpp reader.cpp transforms.cpp writer.cpp)
target_include_directories(gpuimg_io SYSTEM PRIVATE ${NIFTI_INCLUDE_DIR})
target_link_libraries(gpuimg_io PRIVATE ${NIFTI_LIBRARY})
