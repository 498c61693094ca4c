target_sources(gpuimg_io PRIVATE
  band_cache.cpp directory.cpp handle.cpp imagej.cpp ome_read.cpp ome_write.cpp ome_xml.cpp
  page.cpp page_decoder.cpp reader.cpp shaped.cpp stack.cpp tags.cpp write_plan.cpp writer.cpp)
