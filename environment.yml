# Everything that building and testing gpuimg needs, for an account without root.
# docs/install.md says how to use it, and how to add nvcc.
name: gpuimg
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.22
  - ninja
  - ccache
  - pkg-config
  - blosc
  - catch2
  - cli11
  - eigen
  - fftw
  - fmt
  - imath
  - isa-l
  - libhwy
  - libjpeg-turbo
  - libtiff >=4.5
  - minizip
  - nifti-clib
  - nlohmann_json
  - openimageio >=2.4
  - pugixml
  - spdlog
  - tbb-devel
  - zlib
  - zstd
  # For the tests of whole commands.
  - python >=3.11
