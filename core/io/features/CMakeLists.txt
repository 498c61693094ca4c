pkg_check_modules(MINIZIP REQUIRED IMPORTED_TARGET minizip)

target_sources(gpuimg_io PRIVATE
  csv_read.cpp feature_files.cpp npz.cpp text_read.cpp text_write.cpp values.cpp zip.cpp)
target_link_libraries(gpuimg_io PRIVATE PkgConfig::MINIZIP)
