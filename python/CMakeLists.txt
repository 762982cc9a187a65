find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(copse-python NB_SUPPRESS_WARNINGS NOMINSIZE
  bindings/arrays.cpp bindings/cells.cpp bindings/executor.cpp bindings/export.cpp
  bindings/expr.cpp bindings/files.cpp bindings/fold.cpp bindings/graph.cpp bindings/layers.cpp
  bindings/module.cpp bindings/ops.cpp bindings/parameters.cpp bindings/profile.cpp
  bindings/structure.cpp bindings/threads.cpp bindings/training.cpp bindings/trees.cpp)
copse_compile_options(copse-python)
target_include_directories(copse-python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(copse-python PRIVATE copse::copse Boost::headers)
target_compile_options(copse-python PRIVATE $<$<CONFIG:Release>:-O2>)

# The build folder's `python` can go on PYTHONPATH. It has links to the package's sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/copse)
set_target_properties(copse-python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/copse copse/*.py* copse/py.typed)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/copse/${source} ${package}/${source} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS copse-python LIBRARY DESTINATION copse)
endif()
