find_package(Python REQUIRED COMPONENTS Interpreter)

# One CTest test for each file.
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(file IN LISTS files)
  add_test(NAME "python: ${file}"
    COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties("python: ${file}" PROPERTIES LABELS python TIMEOUT 900
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;COPSE_PROGRAMS=${PROJECT_BINARY_DIR}/bin")
endforeach()
