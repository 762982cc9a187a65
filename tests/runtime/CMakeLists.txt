copse_add_tests(runtime support/philox_test.cpp tensor_test.cpp)

target_sources(test-runtime PRIVATE eigen_test.cpp ../layering_test.cpp)
target_link_libraries(test-runtime PRIVATE Eigen3::Eigen)
set_source_files_properties(../layering_test.cpp PROPERTIES
  COMPILE_DEFINITIONS COPSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
