find_package(doctest CONFIG REQUIRED)
include(doctest)

add_library(copse-test-main STATIC support/main.cpp)
copse_compile_options(copse-test-main)
target_include_directories(copse-test-main PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(copse-test-main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(copse-test-main PUBLIC copse::copse doctest::doctest fmt::fmt TBB::tbb)

# Tests spend their time in the library, so optimising them further would only slow the build.
target_compile_options(copse-test-main PUBLIC $<IF:$<CONFIG:Debug>,-Og,-O1>)

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  target_compile_options(copse-test-main PUBLIC -Wno-c2y-extensions)  # doctest uses __COUNTER__.
endif()

# One program per area. Each of its cases is a CTest test, labelled with the area or with LABEL.
function(copse_add_tests area)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LABEL "")
  if(NOT arg_LABEL)
    set(arg_LABEL ${area})
  endif()
  add_executable(test-${area} ${arg_UNPARSED_ARGUMENTS})
  copse_compile_options(test-${area})
  target_link_libraries(test-${area} PRIVATE copse-test-main)
  doctest_discover_tests(test-${area} TEST_PREFIX "${area}: " ADD_LABELS 0
    PROPERTIES LABELS ${arg_LABEL} TIMEOUT 900 SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

# Has CTest start these cases of an area first. Its first run has no times to go by, and could end
# with one long case beside idle cores. Call this after `copse_add_tests`, in the same folder.
function(copse_start_first area)
  list(TRANSFORM ARGN REPLACE "(.+)" "[[${area}:\\1]]" OUTPUT_VARIABLE names)
  list(JOIN names " " names)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/test-${area}_costs.cmake)
  file(CONFIGURE OUTPUT ${script} CONTENT "set_tests_properties(@names@ PROPERTIES COST 30)\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# The tests that use several threads, apart so that ThreadSanitizer builds only these. None may
# use oneTBB itself: its inline functions would then be instrumented, and show false races.
copse_add_tests(threads LABEL scheduler
  nn/parallel/ranks_test.cpp runtime/support/work_board_test.cpp
  scheduler/execution/execution_test.cpp scheduler/execution/sharing_test.cpp
  scheduler/parallel/parallel_test.cpp
  scheduler/serving/queue_stress_test.cpp scheduler/serving/request_queue_test.cpp
  scheduler/serving/request_rounds_test.cpp scheduler/store/shared_store_test.cpp)
if(COPSE_BUILD_SAMPLES)
  target_sources(test-threads PRIVATE samples/shared_model_test.cpp)
  target_link_libraries(test-threads PRIVATE copse-tree-lstm-model)
endif()

copse_add_tests(bfloat16 LABEL ops devices/cpu/bfloat16_test.cpp)
target_link_libraries(test-bfloat16 PRIVATE tsl::robin_map)

copse_add_tests(search LABEL scheduler
  scheduler/control/release_test.cpp scheduler/repeats_test.cpp scheduler/store/store_test.cpp)
target_link_libraries(test-search PRIVATE tsl::robin_map)

copse_add_tests(profile LABEL scheduler
  scheduler/profile/cures_test.cpp scheduler/profile/diagnosis_test.cpp
  scheduler/profile/profile_test.cpp ${PROJECT_SOURCE_DIR}/bench/cures.cpp)
target_link_libraries(test-profile PRIVATE tsl::robin_map)

# The IR and each pass on their own, with inputs that are built by hand.
copse_add_tests(passes
  runtime/ir/code_test.cpp runtime/ir/verify_test.cpp
  scheduler/autodiff/differentiate_test.cpp scheduler/autodiff/observer_test.cpp
  scheduler/batching/bucket_test.cpp scheduler/batching/merge_test.cpp
  scheduler/batching/select_test.cpp
  scheduler/planning/arena_test.cpp scheduler/planning/fuse_test.cpp
  scheduler/planning/link_test.cpp
  scheduler/planning/plan_memory_test.cpp scheduler/planning/prune_test.cpp
  scheduler/pipeline_test.cpp)
target_compile_definitions(test-passes PRIVATE COPSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test-passes PRIVATE tsl::robin_map)

add_library(copse-test-models STATIC
  ${PROJECT_SOURCE_DIR}/bench/growth_axes.cpp ${PROJECT_SOURCE_DIR}/bench/matrix_workloads.cpp)
copse_compile_options(copse-test-models)
target_link_libraries(copse-test-models PUBLIC copse-test-main nlohmann_json::nlohmann_json)

add_subdirectory(runtime)
add_subdirectory(ops)
add_subdirectory(devices/cuda)
add_subdirectory(scheduler)
add_subdirectory(nn)
add_subdirectory(io)
add_subdirectory(export)
add_subdirectory(docs)
add_subdirectory(fuzz)
if(COPSE_PYTHON)
  add_subdirectory(python)
endif()
if(COPSE_BUILD_SAMPLES)
  add_subdirectory(samples)
  add_subdirectory(compatibility)
  if(COPSE_MPI)
    add_subdirectory(nn/parallel)
  endif()
endif()

if(COPSE_TEST_PACKAGE)
  add_subdirectory(package)
endif()
