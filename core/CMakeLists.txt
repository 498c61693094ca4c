add_subdirectory(image)
add_subdirectory(io)
add_subdirectory(ops)
add_subdirectory(cpu)

add_library(gpuimg_core STATIC
  inspect/compare_images.cpp
  inspect/compare_points.cpp
  inspect/difference_image.cpp
  inspect/find_tables.cpp
  inspect/junit.cpp
  inspect/match_points.cpp
  inspect/regression.cpp
  inspect/statistics.cpp
  pipeline/backend_choice.cpp
  pipeline/batch.cpp
  pipeline/channels.cpp
  pipeline/find_inputs.cpp
  pipeline/image_job.cpp
  pipeline/input_frame.cpp
  pipeline/job.cpp
  pipeline/job_context.cpp
  pipeline/job_output.cpp
  pipeline/output_guard.cpp
  pipeline/output_type.cpp
  pipeline/path_pattern.cpp
  pipeline/point_output.cpp
  pipeline/report.cpp
  pipeline/scratch.cpp
  pipeline/search_job.cpp
  pipeline/slab_io.cpp
  pipeline/slab_plan.cpp
  pipeline/slab_worker.cpp
  pipeline/verifier.cpp
  preview/canvas.cpp
  preview/display_range.cpp
  preview/frequency_axes.cpp
  preview/preview.cpp
  preview/projections.cpp
  preview/thumbnail.cpp)
set_property(SOURCE pipeline/report.cpp PROPERTY COMPILE_DEFINITIONS
  GPUIMG_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpuimg_core
  PUBLIC gpuimg_cpu gpuimg_io nlohmann_json::nlohmann_json PRIVATE pugixml::pugixml)
