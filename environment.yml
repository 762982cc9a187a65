# All that builds and tests Copse, from conda-forge. It needs no root:
#
#   conda env create --file environment.yml && conda activate copse && ./dev test
name: copse
channels: [conda-forge, nodefaults]
dependencies:
  # Tools.
  - ccache
  - cmake>=3.22
  - git
  - gxx_linux-64>=12
  - ninja
  - python>=3.11
  # The library.
  - eigen
  - fmt
  - libboost-devel
  - libhwy
  - nlohmann_json
  - spdlog>=1.14  # Older builds bundle a copy of fmt, which clashes.
  - tbb-devel
  - tsl_robin_map
  - utfcpp
  - xxhash
  - zlib
  # Samples, tests, benchmarks and docs.
  - benchmark
  - cli11
  - doctest
  - doxygen
  - graphviz
