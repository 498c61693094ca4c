set(backends cpu)
set(architectures none)
add_library(gpuimg_gpu_access STATIC gpu_access.cpp)
if(TARGET gpuimg_cuda)
  target_link_libraries(gpuimg_gpu_access PRIVATE gpuimg_cuda)
  target_compile_definitions(gpuimg_gpu_access PRIVATE GPUIMG_HAS_CUDA)

  set(backends "cpu, cuda ${CMAKE_CUDA_COMPILER_VERSION}")
  # In nvcc's words: sm_90 is machine code, and compute_90 is PTX, which newer chips compile.
  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
  list(TRANSFORM architectures REPLACE "^([0-9]+[a-z]?)$" "sm_\\1, compute_\\1")
  list(TRANSFORM architectures REPLACE "^(.+)-real$" "sm_\\1")
  list(TRANSFORM architectures REPLACE "^(.+)-virtual$" "compute_\\1")
  list(JOIN architectures ", " architectures)
endif()

# Not .cpp, which the linter would want to read before anything is built.
set(version_text ${CMAKE_CURRENT_BINARY_DIR}/version_text.cc)
add_custom_command(OUTPUT ${version_text}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${version_text} -DSOURCE=${PROJECT_SOURCE_DIR}
          -DVERSION=${PROJECT_VERSION} -DBACKENDS=${backends} -DARCHITECTURES=${architectures}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/version_text.cmake
  DEPENDS version_text.cmake DEPFILE ${version_text}.d VERBATIM)

add_executable(gpuimg main.cpp ${version_text})
target_link_libraries(gpuimg PRIVATE gpuimg_cli gpuimg_gpu_access)
add_dependencies(gpuimg gpuimg_pictures)

add_executable(gpuimg_reference print_reference.cpp)
target_link_libraries(gpuimg_reference PRIVATE gpuimg_cli)
set_target_properties(gpuimg_reference PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(reference ${PROJECT_BINARY_DIR}/gpuimg.1.gz ${PROJECT_BINARY_DIR}/gpuimg.bash)
add_custom_command(OUTPUT ${reference}
  COMMAND gpuimg_reference man > gpuimg.1
  COMMAND gzip -9nf gpuimg.1
  COMMAND gpuimg_reference bash > gpuimg.bash
  DEPENDS gpuimg_reference WORKING_DIRECTORY ${PROJECT_BINARY_DIR} VERBATIM)
add_custom_target(gpuimg_man_and_completion ALL DEPENDS ${reference})
