find_package(Catch2 REQUIRED)

add_executable(gpuimg_tests
  main.cpp support.cpp
  backend/convert_value_test.cpp
  base/memory_test.cpp
  batch/backend_choice_test.cpp
  flow/flow_test.cpp
  io/arrays_test.cpp io/errors_test.cpp io/jpeg_test.cpp io/round_trip_test.cpp io/tiff_test.cpp
  ops/convolve_test.cpp ops/fft_filter_test.cpp ops/ivote3_test.cpp ops/kernel_text_test.cpp
  ops/lmax_test.cpp ops/match_test.cpp ops/rank_filters_test.cpp)
target_link_libraries(gpuimg_tests PRIVATE gpuimg_core gpuimg_gpu_access Catch2::Catch2)
set_target_properties(gpuimg_tests PROPERTIES BUILD_RPATH "$ORIGIN")
add_dependencies(gpuimg_tests gpuimg_pictures)
# Catch2 v2's own code is most of the suite's compile time, and none of its run time.
set_property(SOURCE main.cpp PROPERTY COMPILE_OPTIONS -O0)

# For scripts/fuzz. Away from the pictures module, since OpenImageIO's parsers are not ours.
add_executable(gpuimg_fuzz EXCLUDE_FROM_ALL fuzz/targets.cpp)
target_link_libraries(gpuimg_fuzz PRIVATE gpuimg_cli -fsanitize=fuzzer)
set_target_properties(gpuimg_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The cases tagged [backend] run on both back ends, and those tagged [.cuda] only on the GPU.
add_test(NAME unit-cpu COMMAND gpuimg_tests)
add_test(NAME unit-cuda COMMAND gpuimg_tests [backend],[cuda])
set_tests_properties(unit-cuda PROPERTIES ENVIRONMENT GPUIMG_TEST_BACKEND=cuda SKIP_RETURN_CODE 77)
