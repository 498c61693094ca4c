add_library(gpuimg_image STATIC
  ../parallel.cpp geometry.cpp host_memory.cpp image_info.cpp memory_pool.cpp slab_plan.cpp
  voxel_map.cpp)
target_include_directories(gpuimg_image SYSTEM
  PUBLIC $<TARGET_PROPERTY:Imath::ImathConfig,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(gpuimg_image PUBLIC fmt::fmt PRIVATE Imath::Imath TBB::tbb)
