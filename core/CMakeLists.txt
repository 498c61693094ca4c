add_library(gpuimg_image STATIC
  base/memory.cpp base/parallel.cpp
  image/geometry.cpp image/image_info.cpp)
target_include_directories(gpuimg_image SYSTEM
  PUBLIC $<TARGET_PROPERTY:Imath::ImathConfig,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(gpuimg_image PUBLIC fmt::fmt PRIVATE Imath::Imath TBB::tbb)

add_subdirectory(io)

add_library(gpuimg_flow STATIC
  backend/jpeg_check.cpp backend/resampler.cpp
  flow/adaptors.cpp flow/checkpoints.cpp flow/clock.cpp flow/file_source.cpp flow/image_sink.cpp
  flow/planner.cpp flow/scratch.cpp flow/windows.cpp)
target_link_libraries(gpuimg_flow PUBLIC gpuimg_io)

add_subdirectory(ops)
add_subdirectory(cpu)

add_library(gpuimg_core STATIC
  batch/backend_choice.cpp batch/batch.cpp batch/feature_cache.cpp batch/find_inputs.cpp
  batch/interrupt.cpp batch/journal.cpp batch/match_job.cpp batch/match_set.cpp batch/output_guard.cpp
  batch/path_pattern.cpp batch/picture_pairs.cpp
  batch/regression.cpp batch/report.cpp batch/shard.cpp batch/shared_output.cpp
  batch/work_list.cpp batch/work_queue.cpp batch/workers.cpp
  compare/compare_features.cpp compare/compare_images.cpp compare/compare_points.cpp
  compare/difference_image.cpp compare/junit.cpp compare/match_points.cpp compare/statistics.cpp
  job/channels.cpp job/division.cpp job/input.cpp job/job.cpp job/measure.cpp job/output_type.cpp
  job/overlay.cpp job/pipeline.cpp job/previews.cpp
  job/point_output.cpp job/runner.cpp job/side_outputs.cpp job/verifier.cpp
  preview/canvas.cpp preview/display_range.cpp preview/feature_pictures.cpp
  preview/frequency_axes.cpp preview/histograms.cpp preview/preview.cpp preview/point_pictures.cpp
  preview/thumbnail.cpp)
target_compile_definitions(gpuimg_core PRIVATE GPUIMG_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpuimg_core
  PUBLIC gpuimg_cpu nlohmann_json::nlohmann_json PRIVATE pugixml::pugixml)
add_subdirectory(summary)
