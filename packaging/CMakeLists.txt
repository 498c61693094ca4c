include(GNUInstallDirs)

# The program finds its module beside itself or by a relative path, so the tree may be moved.
set(module_folder ${CMAKE_INSTALL_LIBDIR}/gpuimg)
file(RELATIVE_PATH program_to_module
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/gpuimg)
set_property(TARGET gpuimg APPEND PROPERTY INSTALL_RPATH "$ORIGIN" "$ORIGIN/${program_to_module}")
set_target_properties(gpuimg gpuimg_pictures PROPERTIES
  # Libraries that came from conda or from a cluster's modules are found there again.
  INSTALL_RPATH_USE_LINK_PATH ON
  # Or CMake would pad the built files' path with empty entries, which mean the current folder.
  BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS gpuimg)
install(TARGETS gpuimg_pictures LIBRARY DESTINATION ${module_folder})
install(FILES ${PROJECT_BINARY_DIR}/gpuimg.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/gpuimg.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME gpuimg)
install(FILES ../README.md ../LICENSE ../THIRD-PARTY-NOTICES.md TYPE DOC)
install(DIRECTORY ../docs ../examples ../licenses TYPE DOC)
install(DIRECTORY ../data/kernels ../data/samples ../scripts/cluster
  DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuimg USE_SOURCE_PERMISSIONS)

# Debian looks for the terms under this name, and keeps it on systems that drop all other docs.
file(READ ../LICENSE license)
file(READ ../THIRD-PARTY-NOTICES.md notices)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/copyright "${license}\n${notices}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../LICENSE ../THIRD-PARTY-NOTICES.md)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright TYPE DOC)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME gpuimg-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "the gpuimg authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "filters and detectors for images and volumes")
set(CPACK_PACKAGE_DESCRIPTION
  "gpuimg filters images and volumes, finds peaks, cells and SIFT features, and
removes MRI shading, from the command line, on an NVIDIA GPU or on the CPU.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# The driver, cuFFT and nvJPEG are opened on first use, so none of them becomes a dependency.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
