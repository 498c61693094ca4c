target_sources(gpuimg_core PRIVATE
  findings.cpp merge.cpp merged_json.cpp page.cpp read_report.cpp stage_chart.cpp)
