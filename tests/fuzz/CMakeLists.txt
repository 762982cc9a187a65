copse_add_tests(fuzz LABEL io models.cpp parsers.cpp seeds_test.cpp)
target_compile_definitions(test-fuzz PRIVATE SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")

# Only the preset `fuzz`, which has Clang, builds the rest. The parsers need little of the library.
get_target_property(sources copse SOURCES)
list(FILTER sources INCLUDE REGEX "/(io/[a-z_]+|runtime/(support/fail|tensors/(half|shape|tensor)))\\.cpp$")
add_library(copse-fuzzed OBJECT EXCLUDE_FROM_ALL parsers.cpp ${sources})
set_target_properties(copse-fuzzed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_features(copse-fuzzed PUBLIC cxx_std_20)
target_include_directories(copse-fuzzed PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(copse-fuzzed SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(copse-fuzzed PUBLIC
  Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)

foreach(parser trees vectors checkpoints)
  add_executable(fuzz-${parser} EXCLUDE_FROM_ALL entry.cpp)
  target_compile_definitions(fuzz-${parser} PRIVATE COPSE_PARSER=${parser})
  target_link_libraries(fuzz-${parser} PRIVATE copse-fuzzed)
  target_link_options(fuzz-${parser} PRIVATE -fsanitize=fuzzer)
endforeach()

add_executable(fuzz-models EXCLUDE_FROM_ALL entry.cpp models.cpp)
target_compile_definitions(fuzz-models PRIVATE COPSE_PARSER=models)
target_include_directories(fuzz-models PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz-models PRIVATE copse::copse)
target_link_options(fuzz-models PRIVATE -fsanitize=fuzzer)
set_target_properties(fuzz-models PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
