target_sources(gpuimg_io PRIVATE
  decoder.cpp encoder.cpp error_trap.cpp exif.cpp metadata.cpp reader.cpp segments.cpp writer.cpp)
