target_sources(gpuimg_io PRIVATE
  header_fields.cpp own_keys.cpp placement.cpp stored_array.cpp stored_array_writer.cpp
  metaimage.cpp metaimage_header.cpp mgh.cpp mrc.cpp mrc_header.cpp
  nrrd.cpp nrrd_header.cpp nrrd_header_writer.cpp vol.cpp vol_headers.cpp)
