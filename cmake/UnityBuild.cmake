# Chooses which sources a unity build compiles together.
#
# Most of the time for one source goes on headers and templates that its neighbours need too. So the
# library is compiled in groups, one for each folder, and every other target as one group. Unlike
# CMake's batches of a fixed size, a group does not change when a file is added elsewhere, so its
# cached object stays valid.
#
# Sources of one group must therefore not define the same name, even in an unnamed namespace. A
# source is compiled alone if it has flags of its own or the property SKIP_UNITY_BUILD_INCLUSION.
#
# The presets set COPSE_UNITY_GROUPS. Without it, CMake's own batches apply. Its values are:
#
#   subfolders  A group for each folder at any depth, which is quicker after an edit.
#   layers      A group for each top folder, such as scheduler/, which is quicker from cold.

if(NOT COPSE_UNITY_GROUPS MATCHES "^(subfolders|layers)$")
  message(FATAL_ERROR "COPSE_UNITY_GROUPS is 'subfolders' or 'layers', not '${COPSE_UNITY_GROUPS}'.")
endif()

# Sets `result` to the name of the group for `source`, or to nothing if it is compiled alone.
function(copse_unity_group target source result)
  file(STRINGS ${source} includes REGEX "^#include <")
  if(includes MATCHES "<hwy/foreach_target\\.h>")
    # Highway includes such a file again for each instruction set.
    set(group "")
  elseif(NOT target STREQUAL "copse")
    set(group all)
  elseif(includes MATCHES "<Eigen/")
    # These share Eigen's templates, which take so long that no other edit should wait for them.
    set(group Eigen)
  else()
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    if(COPSE_UNITY_GROUPS STREQUAL "layers")
      string(REGEX REPLACE "/.*" "" folder ${folder})
    endif()
    string(MAKE_C_IDENTIFIER ${folder} group)
  endif()
  set(${result} "${group}" PARENT_SCOPE)
endfunction()

# Groups the sources of every target in `directory` and below it.
function(copse_group_sources directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(LENGTH sources count)
    # nanobind's own library is not written to be compiled as one.
    if(count LESS 2 OR target MATCHES "^nanobind")
      set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
      continue()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory} NORMALIZE)
      copse_unity_group(${target} ${source} group)
      if(group)
        set_source_files_properties(${source} TARGET_DIRECTORY ${target}
          PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endforeach()

  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    copse_group_sources(${child})
  endforeach()
endfunction()

copse_group_sources(${PROJECT_SOURCE_DIR})
