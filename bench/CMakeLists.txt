set(COPSE_DYNET_DIR "" CACHE PATH
  "A built or installed copy of DyNet to compare with; empty for none")

find_package(benchmark CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

add_library(copse-bench-common STATIC initial_weights.cpp treebank.cpp worker.cpp)
copse_compile_options(copse-bench-common)
target_compile_features(copse-bench-common PUBLIC cxx_std_20)
target_include_directories(copse-bench-common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(copse-bench-common PUBLIC CLI11::CLI11 nlohmann_json::nlohmann_json)

function(copse_add_benchmark name)
  add_executable(${name} ${ARGN})
  copse_compile_options(${name})
  target_link_libraries(${name} PRIVATE copse-bench-common)
endfunction()

add_library(copse-bench-trees OBJECT copse_worker.cpp heap.cpp peak.cpp workloads.cpp)
copse_compile_options(copse-bench-trees)
target_link_libraries(copse-bench-trees PUBLIC
  copse-bench-common copse::copse benchmark::benchmark hwy::hwy)

copse_add_benchmark(copse-bench-worker real_cores.cpp)
target_link_libraries(copse-bench-worker PRIVATE copse-bench-trees)

copse_add_benchmark(copse-bench-simulation simulated_cores.cpp)
target_link_libraries(copse-bench-simulation PRIVATE copse-bench-trees TBB::tbb)

copse_add_benchmark(copse-bench-matrices matrix_worker.cpp matrix_workloads.cpp)
target_link_libraries(copse-bench-matrices PRIVATE copse::copse)

copse_add_benchmark(copse-bench-search search_worker.cpp)
target_link_libraries(copse-bench-search PRIVATE copse::copse)

copse_add_benchmark(copse-bench-eigen eigen_worker.cpp)
target_link_libraries(copse-bench-eigen PRIVATE Eigen3::Eigen)
if(NOT CMAKE_CROSSCOMPILING)
  # GCC 12 takes the unused lanes in its own AVX-512 headers for uninitialised.
  target_compile_options(copse-bench-eigen PRIVATE -march=native -ffp-contract=fast
    -ftree-slp-vectorize $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
endif()

copse_add_benchmark(copse-bench-growth growth_axes.cpp growth_worker.cpp)
target_link_libraries(copse-bench-growth PRIVATE copse::copse)

copse_add_benchmark(copse-bench-cures cure_worker.cpp cures.cpp)
target_link_libraries(copse-bench-cures PRIVATE copse::copse)

copse_add_benchmark(copse-bench-rounding rounding.cpp)
target_link_libraries(copse-bench-rounding PRIVATE copse::copse)

copse_add_benchmark(copse-bench-kernels hand_over.cpp kernels.cpp peak.cpp)
target_link_libraries(copse-bench-kernels PRIVATE copse::copse benchmark::benchmark hwy::hwy)

if(COPSE_DYNET_DIR)
  find_path(dynet_headers dynet/expr.h
    PATHS ${COPSE_DYNET_DIR} PATH_SUFFIXES include NO_DEFAULT_PATH NO_CACHE REQUIRED)
  find_library(dynet_library dynet
    PATHS ${COPSE_DYNET_DIR} PATH_SUFFIXES build/dynet lib NO_DEFAULT_PATH NO_CACHE REQUIRED)
  copse_add_benchmark(copse-bench-dynet
    dynet/layers.cpp dynet/main.cpp dynet/sequences.cpp dynet/settings.cpp dynet/workloads.cpp)
  target_include_directories(copse-bench-dynet SYSTEM PRIVATE ${dynet_headers})
  target_link_libraries(copse-bench-dynet PRIVATE ${dynet_library})
endif()
