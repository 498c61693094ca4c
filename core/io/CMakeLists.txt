find_package(TIFF 4.5 REQUIRED)  # The first with error handlers for each file.
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)  # Part of glibc, but a library of its own in conda.
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(ZARR_CODECS REQUIRED IMPORTED_TARGET blosc>=1.16 libzstd)
# Not find_package: Debian's CMake files for OpenImageIO fail without its command-line tools.
pkg_check_modules(OpenImageIO REQUIRED IMPORTED_TARGET OpenImageIO>=2.4)

# What the formats in the program share with those in the module.
add_library(gpuimg_io_base STATIC
  files/file.cpp files/staged_files.cpp header_text.cpp limits.cpp)
target_link_libraries(gpuimg_io_base PUBLIC gpuimg_image)

# Loading OpenImageIO takes half a second, so only this module links it.
add_library(gpuimg_pictures MODULE
  pictures/photo_blocks.cpp pictures/png_chunks.cpp pictures/reader.cpp pictures/spec.cpp
  pictures/writer.cpp)
set_target_properties(gpuimg_pictures PROPERTIES OUTPUT_NAME gpuimg-pictures)
target_link_libraries(gpuimg_pictures PRIVATE gpuimg_io_base PkgConfig::OpenImageIO ZLIB::ZLIB)

add_library(gpuimg_io STATIC
  bias_model_file.cpp box_io.cpp capacity.cpp formats.cpp image_io.cpp pictures.cpp pnm.cpp
  raw_array.cpp slices_read.cpp slices_write.cpp
  files/deflate.cpp files/inflate.cpp files/text_file.cpp
  numpy/npy.cpp numpy/npy_header.cpp
  tables/csv.cpp tables/point_columns.cpp tables/point_table.cpp tables/point_table_read.cpp
  zarr/array.cpp zarr/codecs.cpp zarr/metadata.cpp zarr/ome.cpp zarr/reader.cpp zarr/writer.cpp)
add_subdirectory(features)
add_subdirectory(jpeg)
add_subdirectory(nifti)
add_subdirectory(tiff)
add_subdirectory(volumes)
target_link_libraries(gpuimg_io
  PUBLIC gpuimg_io_base TIFF::TIFF
  PRIVATE Iconv::Iconv JPEG::JPEG nlohmann_json::nlohmann_json PkgConfig::ISAL
    PkgConfig::ZARR_CODECS pugixml::pugixml ZLIB::ZLIB ${CMAKE_DL_LIBS})
add_dependencies(gpuimg_io gpuimg_pictures)
