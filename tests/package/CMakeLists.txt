# Each public header must compile with nothing before it.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
  ${PROJECT_SOURCE_DIR}/include/copse/*.h)
add_library(copse-lone-headers OBJECT)
copse_compile_options(copse-lone-headers)
target_link_libraries(copse-lone-headers PRIVATE copse::copse Eigen3::Eigen)
set_target_properties(copse-lone-headers PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT ${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(copse-lone-headers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp)
endforeach()

# Holds the outside project's source to this project's warnings and linters.
add_library(copse-outside-app OBJECT app/main.cpp app/ranks.cpp)
copse_compile_options(copse-outside-app)
target_link_libraries(copse-outside-app PRIVATE copse::copse)
# Each source has a `main`.
set_target_properties(copse-outside-app PROPERTIES UNITY_BUILD OFF)

cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
file(GENERATE OUTPUT settings-$<CONFIG>.cmake CONTENT "
set(source_dir [[${PROJECT_SOURCE_DIR}]])
set(binary_dir [[${PROJECT_BINARY_DIR}]])
set(scratch_dir [[${CMAKE_CURRENT_BINARY_DIR}/scratch]])
set(config [[$<CONFIG>]])
set(version ${PROJECT_VERSION})
set(cores ${cores})
set(compiler [[${CMAKE_CXX_COMPILER}]])
set(compiler_flags [[${CMAKE_CXX_FLAGS}]])
set(compiler_launcher [[${CMAKE_CXX_COMPILER_LAUNCHER}]])
set(generator [[${CMAKE_GENERATOR}]])
set(dependency_path [[${CMAKE_PREFIX_PATH}]])
set(has_program $<TARGET_EXISTS:copse-tree-lstm>)
set(has_cuda ${COPSE_CUDA})
set(has_mpi ${COPSE_MPI})
set(is_static $<STREQUAL:$<TARGET_PROPERTY:copse,TYPE>,STATIC_LIBRARY>)
")

# Runs <script>.cmake. Further arguments are the test's properties.
function(copse_add_package_test script name)
  add_test(NAME "package: ${name}" COMMAND ${CMAKE_COMMAND}
    -Dsettings=${CMAKE_CURRENT_BINARY_DIR}/settings-$<CONFIG>.cmake
    -P ${CMAKE_CURRENT_SOURCE_DIR}/${script}.cmake)
  set_tests_properties("package: ${name}" PROPERTIES
    LABELS samples TIMEOUT 1800 COST 30 SKIP_REGULAR_EXPRESSION "SKIPPED:" ${ARGN})
endfunction()

copse_add_package_test(installed "an application builds against a moved install tree")
copse_add_package_test(tutorial "the tutorial's programs learn, serve and profile")
copse_add_package_test(tarball "an application builds against the tarball")
copse_add_package_test(deb "an application builds against the Debian package")
copse_add_package_test(fetched "an application builds with FetchContent"
  FIXTURES_SETUP fetched)
copse_add_package_test(shared "an application builds against a moved shared library"
  FIXTURES_REQUIRED fetched)
